# docs/install.md explains these. A key that is not here is refused.

# No image is published: build the Dockerfile, and name yours here.
image:
  repository: localhost/isoline
  tag: ""      # the chart's appVersion if empty
  digest: ""   # sha256:..., in place of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Starts the name of every object. If empty, the release's name, with "-isoline" unless it has that.
fullnameOverride: ""
# For every object and pod.
commonLabels: {}
# Renders the Namespace, for `helm template`. With `helm install`, use --create-namespace.
createNamespace: false
# Listens on :: in place of 0.0.0.0, for IPv6 and dual-stack clusters.
ipv6: false

# The configuration file; see docs/configuration.md. A change restarts the control plane.
config: {}

# Reads only these namespaces, and gets Roles in them in place of a ClusterRole.
watchNamespaces: []

ingressClass:
  # If empty, serves the class "contour" and objects with no class. Otherwise only this class.
  name: ""
  create: true
  # Makes it the cluster's class for new Ingresses that name none.
  default: false

# Needs Gateway API's own CRDs.
gatewayApi:
  enabled: false
  controllerName: isoline.internal/gateway-controller
  # The {namespace, name} of one Gateway for this chart's Envoys to serve. If empty, each Gateway of
  # the class gets Envoys of its own, for which Isoline may write Deployments, Services and Secrets.
  gatewayRef: {}
  gatewayClass:
    create: true
    name: isoline
    # The {namespace, name} of a GatewayParameters.
    parametersRef: {}

crds:
  # Installs and upgrades those that nobody else has installed. They outlast the release.
  install: true

rbac:
  create: true
  # Lets Isoline find zones from Nodes. From Kubernetes 1.35, pods have their zone without this.
  readNodes: true
  onCall:
    # Who may run `isoline status`, as the subjects of a binding.
    subjects: []
    # Also lets them run `isoline check --cluster`, and so read every Secret that Isoline can.
    readObjects: false

# For the mutual TLS between Envoy and the control plane.
certificates:
  # certgen, cert-manager or secrets.
  source: certgen
  # Of the two ends' certificates. Each is replaced after a third of this.
  lifetimeDays: 365
  certgen:
    # When to look for what is due.
    schedule: "17 3 * * *"
    podAnnotations: {}
  certManager:
    # An issuer that signs nothing else. If empty, the chart makes one.
    issuerRef: {}
  # Your own Secrets, each with tls.crt, tls.key and ca.crt; see docs/xds-tls.md.
  secrets:
    controlPlane: ""
    envoy: ""

# For every pod. Set the two ids to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# For every container.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# For certgen, and the two small containers beside Envoy.
helperResources:
  requests: {cpu: 10m, memory: 16Mi}
  limits: {memory: 64Mi}

controlPlane:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  # text or json.
  logFormat: text
  # Keeps each Envoy on a replica in its own zone, if there is one. Empty for no preference.
  trafficDistribution: PreferClose
  # Further flags of `isoline serve`.
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  # How pods spread over zones and over nodes: preferred, required or none.
  spread: {zones: preferred, nodes: preferred}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

envoy:
  image:
    repository: docker.io/envoyproxy/envoy
    tag: v1.39.3
    digest: ""
    pullPolicy: IfNotPresent
  # Deployment or DaemonSet.
  kind: Deployment
  replicas: 2
  # By CPU, as a share of the request. It takes the place of `replicas`.
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70}
  # The rollingUpdate of the workload. If empty, a new pod is ready before an old one stops,
  # unless host ports rule that out.
  rollingUpdate: {}
  resources:
    # All of the limit: a node that is short of memory first evicts pods above their request.
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 1Gi}
  # Worker threads. Give it one for each core that it may use.
  concurrency: 2
  logLevel: info
  # delta, or sotw for Contour's separate streams.
  xdsProtocol: delta
  # lean or full.
  stats: lean
  # See docs/overload.md.
  overload:
    # Turns requests away before the memory limit is reached.
    enabled: true
    # A heap size such as 512Mi, below resources.limits.memory. If empty, it is derived from that.
    maxHeap: ""
    # The most client connections; 0 for no limit.
    maxConnections: 0
    # Takes an overloaded Envoy out of its Service. Under even load, that overloads the next.
    failReadiness: false
  drain:
    # How long load balancers get to stop sending new connections.
    delaySeconds: 10
    # The longest that a stopping pod waits for its clients.
    timeoutSeconds: 300
  service:
    type: LoadBalancer
    annotations: {}
    externalTrafficPolicy: Local
    ipFamilyPolicy: ""
    loadBalancerClass: ""
    loadBalancerIP: ""
    loadBalancerSourceRanges: []
    ports: {http: 80, https: 443}
    # 0 lets Kubernetes choose.
    nodePorts: {http: 0, https: 0}
    # Further ports of the Service, for a gatewayRef's listeners. Envoy binds each 8000 higher.
    extraPorts: []
  # Ports of the node; 0 for none. The `baseline` and `restricted` Pod Security levels forbid them.
  hostPorts: {http: 0, https: 0}
  # Further flags of Envoy.
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  # The budget and the spread are for a Deployment.
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  spread: {zones: preferred, nodes: preferred}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# See docs/monitoring.md. The first two need the Prometheus Operator's CRDs.
monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap, for Grafana's sidecar to find by its labels.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
