# Each document has values, and the parts of objects that they add to or remove from the defaults'.
# `never` is what neither has, and `warning` is part of what the API server should say.
name: Images
values:
  crds: {install: false}
  image: {repository: registry.test/isoline, tag: edge, pullPolicy: Always}
  imagePullSecrets: [{name: pull}]
  envoy: {image: {repository: registry.test/envoy, tag: v1.40.2, pullPolicy: Never}}
adds:
  - spec: &pulled
      template:
        spec:
          imagePullSecrets: [{name: pull}]
          containers: [{image: "registry.test/isoline:edge", imagePullPolicy: Always}]
  - {kind: CronJob, spec: {jobTemplate: {spec: *pulled}}}
  - spec: {template: {spec: {containers: [{image: "registry.test/envoy:v1.40.2", imagePullPolicy: Never}]}}}
removes:
  - kind: CustomResourceDefinition
  - spec: {template: {spec: {initContainers: [{imagePullPolicy: IfNotPresent}]}}}
---
name: Digests
values:
  image: {digest: "sha256:1111111111111111111111111111111111111111111111111111111111111111"}
  envoy: {image: {digest: "sha256:2222222222222222222222222222222222222222222222222222222222222222"}}
adds:
  - spec:
      template:
        spec:
          containers:
            - image: localhost/isoline@sha256:1111111111111111111111111111111111111111111111111111111111111111
            - image: docker.io/envoyproxy/envoy@sha256:2222222222222222222222222222222222222222222222222222222222222222
---
name: The longest name, labels and classes
values:
  fullnameOverride: a123456789b123456789c123456789d123456789
  commonLabels: {team: edge}
  createNamespace: true
  ingressClass: {name: public, default: true}
adds:
  - {kind: Namespace, metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}
  - {kind: Service, metadata: {name: a123456789b123456789c123456789d123456789-envoy, labels: {team: edge}}}
  - {kind: IngressClass, metadata: {name: public, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}}
  - spec:
      selector: {matchLabels: {team: null}}
      template: {metadata: {labels: {team: edge}}, spec: {containers: [{args: [--ingress-class-name=public]}]}}
removes:
  - {kind: Deployment, metadata: {labels: {team: null}}}
---
name: Everything that can be left out
values:
  ingressClass: {create: false}
  rbac: {create: false}
  podSecurityContext: {runAsUser: null, runAsGroup: null}
  controlPlane: &bare
    disruptionBudget: {enabled: false}
    spread: {zones: none, nodes: none}
  envoy:
    <<: *bare
    overload: {enabled: false}
    resources: {limits: null}
    service: {type: ClusterIP}
removes:
  - kind: IngressClass
  - apiVersion: rbac.authorization.k8s.io/v1
  - kind: PodDisruptionBudget
  - spec: {type: LoadBalancer}
  - spec: {externalTrafficPolicy: Local}
  - spec: {template: {spec: {securityContext: {runAsUser: 65532}}}}
  - spec: {template: {spec: {topologySpreadConstraints: [{maxSkew: 1}]}}}
  - spec: {template: {spec: {initContainers: [{args: ["--overload-memory-limit=$(ENVOY_MEMORY_LIMIT)"]}]}}}
---
name: Roles for one namespace, and for whoever is on call
values:
  watchNamespaces: [shop]
  rbac:
    readNodes: false
    onCall: {subjects: [&group {kind: Group, name: sre}], readObjects: true}
adds:
  - {kind: Role, metadata: {name: "isoline:isoline", namespace: shop}, rules: [{resources: [secrets]}]}
  - {kind: RoleBinding, metadata: {name: "isoline:isoline:read-objects", namespace: shop}, subjects: [*group]}
  - {kind: Role, metadata: {namespace: isoline}, rules: [{resources: [pods/portforward]}]}
  - spec: {template: {spec: {containers: [{args: [--watch-namespaces=shop]}]}}}
removes:
  - {kind: ClusterRole, rules: [{resources: [secrets]}]}
  - rules: [{resources: [nodes]}]
---
name: Gateways with Envoys of their own
values:
  gatewayApi:
    enabled: true
    controllerName: example.test/edge
    gatewayClass: {name: edge, parametersRef: {namespace: isoline, name: small}}
adds:
  - metadata: {name: edge}
    spec: {controllerName: example.test/edge, parametersRef: {kind: GatewayParameters, name: small}}
  - {kind: ClusterRole, rules: [{resources: [deployments], verbs: [create]}, {resources: [udproutes/status]}]}
  - spec: {template: {spec: {containers: [{args: [--gateway-controller-name=example.test/edge]}]}}}
removes:
  - spec: {template: {spec: {containers: [{args: [--disable-feature=gateways]}]}}}
---
name: One Gateway on the chart's Envoys
values:
  gatewayApi: {enabled: true, gatewayRef: {namespace: shop, name: web}, gatewayClass: {create: false}}
  config: {debug: true}
  envoy: {service: {extraPorts: [&dns {name: dns, port: 53, targetPort: 8053, protocol: UDP}]}}
adds:
  - data: {isoline.yaml: "debug: true\ngateway:\n  gatewayRef:\n    name: web\n    namespace: shop\n"}
  - {kind: Service, spec: {ports: [*dns]}}
  - rules: [{resources: [httproutes]}]
never:
  - kind: GatewayClass
  - rules: [{resources: [deployments]}]
---
name: certgen
values:
  certificates: {lifetimeDays: 30, certgen: {schedule: "@hourly", podAnnotations: {mesh: "off"}}}
  helperResources: {limits: {memory: 96Mi}}
  securityContext: {privileged: false}
adds:
  - spec:
      schedule: "@hourly"
      jobTemplate:
        spec:
          template:
            metadata: {annotations: {mesh: "off"}}
            spec:
              containers:
                - args: [--certificate-lifetime=30]
                  resources: {limits: {memory: 96Mi}}
                  securityContext: {privileged: false, readOnlyRootFilesystem: true}
---
name: cert-manager, with the chart's issuer
values: {certificates: {source: cert-manager}}
adds:
  - {kind: Issuer, metadata: {name: isoline-xds}, spec: {ca: {secretName: isoline-xds-ca}}}
  - spec: {secretName: isoline-xds-ca, isCA: true}
  - spec: {secretName: isoline-control-plane-tls, dnsNames: [contour], usages: [server auth], issuerRef: {name: isoline-xds}}
  - spec: {secretName: isoline-envoy-tls, usages: [client auth], duration: 8760h, renewBefore: 5840h}
  - spec: {template: {spec: {volumes: [{secret: {secretName: isoline-control-plane-tls}}]}}}
  - spec: {template: {spec: {volumes: [{secret: {secretName: isoline-envoy-tls}}]}}}
removes:
  - metadata: {labels: {app.kubernetes.io/component: certgen}}
---
name: cert-manager, with another issuer
values: {certificates: {source: cert-manager, certManager: {issuerRef: &own {kind: ClusterIssuer, name: own}}}}
adds:
  - {kind: Certificate, spec: {issuerRef: *own}}
never:
  - kind: Issuer
---
name: Given Secrets
values: {certificates: {source: secrets, secrets: {controlPlane: server, envoy: client}}}
adds:
  - {metadata: {name: isoline}, spec: {template: {spec: {volumes: [{secret: {secretName: server}}]}}}}
  - {metadata: {name: isoline-envoy}, spec: {template: {spec: {volumes: [{secret: {secretName: client}}]}}}}
removes:
  - kind: Job
---
name: Where and how the pods run
values:
  controlPlane: &placed
    replicas: 3
    resources: {limits: {memory: 2Gi}}
    extraArgs: [--extra]
    extraEnv: [{name: EXTRA, value: "1"}]
    extraVolumes: [{name: extra, emptyDir: {}}]
    extraVolumeMounts: [{name: extra, mountPath: /extra}]
    disruptionBudget: {maxUnavailable: 30%}
    spread: {zones: required, nodes: none}
    podLabels: {tier: edge, app.kubernetes.io/name: other}
    podAnnotations: {note: a}
    nodeSelector: {pool: edge}
    tolerations: [{key: edge, operator: Exists}]
    affinity: &affinity
      podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, labelSelector: {}}]}
    priorityClassName: high
  envoy: *placed
adds:
  - metadata: {name: isoline}
    spec: &spec
      replicas: 3
      template:
        metadata: {labels: {tier: edge, app.kubernetes.io/name: isoline}, annotations: {note: a}}
        spec:
          nodeSelector: {pool: edge}
          tolerations: [{key: edge}]
          affinity: *affinity
          priorityClassName: high
          topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]
          volumes: [{name: extra}]
          containers:
            - {args: [--extra], env: [{name: EXTRA}], volumeMounts: [{name: extra}], resources: {limits: {memory: 2Gi}}}
  - {metadata: {name: isoline-envoy}, spec: *spec}
removes:
  - {kind: PodDisruptionBudget, spec: {maxUnavailable: 1}}
  - spec: {template: {spec: {topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname}]}}}
---
name: The programs' settings
values:
  ipv6: true
  controlPlane: {logFormat: json, trafficDistribution: ""}
  envoy:
    concurrency: 8
    logLevel: debug
    xdsProtocol: sotw
    stats: full
    overload: {maxHeap: 512Mi, maxConnections: 2000000, failReadiness: true}
    drain: {delaySeconds: 30, timeoutSeconds: 60}
    rollingUpdate: {maxSurge: 2, maxUnavailable: 1}
adds:
  - spec:
      template:
        spec:
          containers: [{args: [--log-format=json, "--xds-address=::", --om-enforced-health-port=8003]}]
  - spec:
      strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 1}}
      template:
        spec:
          terminationGracePeriodSeconds: 60
          initContainers:
            - args: [--xds-protocol=sotw, --stats=full, --overload-max-heap=512Mi, --overload-downstream-max-conn=2000000]
          containers:
            - {args: ["8", debug], readinessProbe: {httpGet: {port: 8003}}, livenessProbe: {httpGet: {port: metrics}}}
            - lifecycle: {preStop: {exec: {command: [--check-delay=30s]}}}
removes:
  - spec: {trafficDistribution: PreferClose}
---
name: Autoscaling behind a particular load balancer
values:
  envoy:
    autoscaling: {enabled: true, minReplicas: 3, maxReplicas: 30, cpuPercent: 50}
    service:
      annotations: {scheme: internal}
      externalTrafficPolicy: Cluster
      ipFamilyPolicy: PreferDualStack
      loadBalancerClass: example.test/fast
      loadBalancerIP: 192.0.2.1
      loadBalancerSourceRanges: [192.0.2.0/24]
      ports: {http: 81, https: 444}
      nodePorts: {http: 30080, https: 30443}
adds:
  - spec: {minReplicas: 3, maxReplicas: 30, metrics: [{containerResource: {target: {averageUtilization: 50}}}]}
  - metadata: {annotations: {scheme: internal}}
    spec:
      externalTrafficPolicy: Cluster
      ipFamilyPolicy: PreferDualStack
      loadBalancerClass: example.test/fast
      loadBalancerIP: 192.0.2.1
      loadBalancerSourceRanges: [192.0.2.0/24]
      ports: [{port: 81, nodePort: 30080, targetPort: http}, {port: 444, nodePort: 30443, targetPort: https}]
removes:
  - {metadata: {name: isoline-envoy}, spec: {replicas: 2}}
---
name: A DaemonSet on the nodes' ports
values:
  createNamespace: true
  envoy: {kind: DaemonSet, hostPorts: {http: 80, https: 443}, service: {type: NodePort}}
warning: hostPort
adds:
  - kind: DaemonSet
    spec:
      updateStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
      template: {spec: {containers: [{ports: [{name: http, hostPort: 80}, {name: https, hostPort: 443}]}]}}
  - {kind: Namespace, metadata: {labels: null}}
  - spec: {type: NodePort}
removes:
  - {kind: PodDisruptionBudget, metadata: {name: isoline-envoy}}
---
name: Monitoring
values:
  fullnameOverride: edge
  monitoring:
    serviceMonitor: {enabled: true, interval: 15s, labels: {release: a}}
    alerts: {enabled: true, labels: {release: b}}
    dashboard: {enabled: true}
adds:
  - metadata: {labels: {release: a}}
    spec: {endpoints: [{interval: 15s, path: /metrics, relabelings: [{replacement: edge}]}]}
  - spec: {endpoints: [{path: /stats/prometheus, relabelings: [{replacement: edge-envoy}]}]}
  - metadata: {labels: {release: b}}
    spec:
      groups:
        - rules: [{expr: 'absent(up{namespace="isoline", job="edge"} == 1)'}]
        - rules: [{expr: 'up{namespace="isoline", job="edge-envoy"} == 0'}]
  - {kind: ConfigMap, metadata: {labels: {grafana_dashboard: "1"}}}
never:
  - {kind: Service, spec: {type: LoadBalancer, ports: [{name: metrics}]}}
