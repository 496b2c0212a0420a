# Rendered from deploy/chart; docs/install.md says how to apply it. To update it:
# UPDATE_MANIFESTS=1 cargo xtask test --test e2e plain_manifests
---
apiVersion: v1
kind: Namespace
metadata:
  name: "isoline"
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: isoline
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: control-plane
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: isoline
      app.kubernetes.io/instance: "isoline"
      app.kubernetes.io/component: control-plane
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: isoline-envoy
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: envoy
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: isoline
      app.kubernetes.io/instance: "isoline"
      app.kubernetes.io/component: envoy
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: isoline-certgen
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: certgen
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: isoline-envoy
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: envoy
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: isoline
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: control-plane
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: isoline
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: control-plane
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
data:
  isoline.yaml: |
    {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: control-plane
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
  name: isoline:isoline
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch]
  - apiGroups: [projectcontour.io]
    resources: [extensionservices, httpproxies, tlscertificatedelegations]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses/status]
    verbs: [update]
  - apiGroups: [projectcontour.io]
    resources: [extensionservices/status, httpproxies/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: control-plane
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
  name: isoline:isoline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "isoline:isoline"}
subjects:
  - kind: ServiceAccount
    name: isoline
    namespace: isoline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: certgen
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
  name: isoline-certgen
  namespace: isoline
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [xdsca-isoline, contourcert-isoline, envoycert-isoline]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: control-plane
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
  name: isoline
  namespace: isoline
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["isoline","isoline-rejections","isoline-balance"]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: certgen
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
  name: isoline-certgen
  namespace: isoline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "isoline-certgen"}
subjects:
  - kind: ServiceAccount
    name: isoline-certgen
    namespace: isoline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: control-plane
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
  name: isoline
  namespace: isoline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "isoline"}
subjects:
  - kind: ServiceAccount
    name: isoline
    namespace: isoline
---
apiVersion: v1
kind: Service
metadata:
  name: isoline
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: control-plane
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
spec:
  selector:
    app.kubernetes.io/name: isoline
    app.kubernetes.io/instance: "isoline"
    app.kubernetes.io/component: control-plane
  ports:
    - {name: xds, port: 8001, targetPort: xds}
    - {name: metrics, port: 8000, targetPort: metrics}
  trafficDistribution: PreferClose
---
apiVersion: v1
kind: Service
metadata:
  name: isoline-envoy
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: envoy
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: isoline
    app.kubernetes.io/instance: "isoline"
    app.kubernetes.io/component: envoy
  ports:
    - name: http
      port: 80
      targetPort: http
    - name: https
      port: 443
      targetPort: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: isoline
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: control-plane
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: isoline
      app.kubernetes.io/instance: "isoline"
      app.kubernetes.io/component: control-plane
  template:
    metadata:
      labels:
        app.kubernetes.io/component: control-plane
        app.kubernetes.io/instance: isoline
        app.kubernetes.io/name: isoline
      annotations:
        checksum/config: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
    spec:
      serviceAccountName: isoline
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: isoline
              app.kubernetes.io/instance: "isoline"
              app.kubernetes.io/component: control-plane
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: isoline
              app.kubernetes.io/instance: "isoline"
              app.kubernetes.io/component: control-plane
      containers:
        - name: isoline
          image: "localhost/isoline:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/bin/isoline]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          args:
            - serve
            - --incluster
            - --config-path=/config/isoline.yaml
            - --log-format=text
            - --contour-cafile=/certs/ca.crt
            - --contour-cert-file=/certs/tls.crt
            - --contour-key-file=/certs/tls.key
            - --zone=$(ZONE)
            - --leader-election-resource-name=isoline
            - --envoy-service-name=isoline-envoy
            - --xds-address=0.0.0.0
            - --disable-feature=gateways
          env:
            - name: CONTOUR_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
          ports:
            - {name: xds, containerPort: 8001}
            - {name: metrics, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 128Mi
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: certificates, mountPath: /certs, readOnly: true}
      volumes:
        - name: config
          configMap: {name: isoline}
        - name: certificates
          secret: {secretName: "contourcert-isoline"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: isoline-envoy
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: envoy
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: isoline
      app.kubernetes.io/instance: "isoline"
      app.kubernetes.io/component: envoy
  template:
    metadata:
      labels:
        app.kubernetes.io/component: envoy
        app.kubernetes.io/instance: isoline
        app.kubernetes.io/name: isoline
      annotations:
        kubectl.kubernetes.io/default-container: envoy
    spec:
      serviceAccountName: isoline-envoy
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 300
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: isoline
              app.kubernetes.io/instance: "isoline"
              app.kubernetes.io/component: envoy
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: isoline
              app.kubernetes.io/instance: "isoline"
              app.kubernetes.io/component: envoy
      initContainers:
        - name: bootstrap
          image: "localhost/isoline:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/bin/isoline]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          args:
            - bootstrap
            - /config/envoy.json
            - --xds-address=isoline.isoline.svc
            - --xds-protocol=delta
            - --stats=lean
            - --zone=$(ZONE)
            - --node-name=$(NODE_NAME)
            - --resources-dir=/config
            - --envoy-cafile=/certs/ca.crt
            - --envoy-cert-file=/certs/tls.crt
            - --envoy-key-file=/certs/tls.key
            - --overload-memory-limit=$(ENVOY_MEMORY_LIMIT)
          env:
            - name: CONTOUR_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
            - name: ENVOY_MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {containerName: envoy, resource: limits.memory, divisor: "1"}}
          resources:
            limits:
              memory: 64Mi
            requests:
              cpu: 10m
              memory: 16Mi
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: certificates, mountPath: /certs, readOnly: true}
      containers:
        - name: envoy
          image: "docker.io/envoyproxy/envoy:v1.39.3"
          imagePullPolicy: IfNotPresent
          command: [envoy]
          args:
            - --config-path
            - /config/envoy.json
            - --service-cluster
            - $(CONTOUR_NAMESPACE)
            - --service-node
            - $(POD_NAME)
            - --concurrency
            - "2"
            - --log-level
            - "info"
            - --disable-hot-restart
          env:
            - name: CONTOUR_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: https, containerPort: 8443}
            - {name: metrics, containerPort: 8002}
          startupProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 2
            failureThreshold: 3600
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /ready, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            preStop:
              httpGet: {path: /shutdown, port: 8090}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 250m
              memory: 1Gi
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: certificates, mountPath: /certs, readOnly: true}
            - {name: admin, mountPath: /admin}
        - name: shutdown-manager
          image: "localhost/isoline:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/bin/isoline]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          args: [envoy, shutdown-manager]
          lifecycle:
            preStop:
              exec:
                command: [/bin/isoline, envoy, shutdown, --check-delay=10s, --check-interval=1s]
          resources:
            limits:
              memory: 64Mi
            requests:
              cpu: 10m
              memory: 16Mi
          volumeMounts:
            - {name: admin, mountPath: /admin}
      volumes:
        - {name: config, emptyDir: {}}
        - {name: admin, emptyDir: {}}
        - name: certificates
          secret: {secretName: "envoycert-isoline"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: isoline-certgen-045132b0
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: certgen
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
spec:
  backoffLimit: 10
  template:
    metadata:
      labels:
        app.kubernetes.io/component: certgen
        app.kubernetes.io/instance: isoline
        app.kubernetes.io/name: isoline
    spec:
      serviceAccountName: isoline-certgen
      restartPolicy: OnFailure
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: certgen
          image: "localhost/isoline:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/bin/isoline]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          args:
            - certgen
            - --kube
            - --incluster
            - --renew
            - --namespace=isoline
            - --secrets-name-suffix=-isoline
            - --certificate-lifetime=365
          resources:
            limits:
              memory: 64Mi
            requests:
              cpu: 10m
              memory: 16Mi
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: isoline-certgen
  namespace: "isoline"
  labels:
    app.kubernetes.io/component: certgen
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 10
      template:
        metadata:
          labels:
            app.kubernetes.io/component: certgen
            app.kubernetes.io/instance: isoline
            app.kubernetes.io/name: isoline
        spec:
          serviceAccountName: isoline-certgen
          restartPolicy: OnFailure
          enableServiceLinks: false
          securityContext:
            runAsGroup: 65532
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: certgen
              image: "localhost/isoline:0.1.0"
              imagePullPolicy: IfNotPresent
              command: [/bin/isoline]
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  drop:
                  - ALL
                readOnlyRootFilesystem: true
              args:
                - certgen
                - --kube
                - --incluster
                - --renew
                - --namespace=isoline
                - --secrets-name-suffix=-isoline
                - --certificate-lifetime=365
              resources:
                limits:
                  memory: 64Mi
                requests:
                  cpu: 10m
                  memory: 16Mi
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: "contour"
  labels:
    app.kubernetes.io/component: control-plane
    app.kubernetes.io/instance: isoline
    app.kubernetes.io/name: isoline
spec:
  controller: isoline.internal/ingress-controller
