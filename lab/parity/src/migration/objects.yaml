# Beside the fixtures' common objects. `workload.rs` has a request for each host but the last two.
apiVersion: projectcontour.io/v1alpha1
kind: ExtensionService
metadata: {name: auth}
spec:
  protocol: h2c
  services: [{name: c, port: 80}]
  timeoutPolicy: {response: 30s}
---
apiVersion: v1
kind: Service
metadata: {name: a-service-whose-name-makes-a-cluster-name-long}
spec:
  ports: [{name: http, port: 80}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: long
  labels: {kubernetes.io/service-name: a-service-whose-name-makes-a-cluster-name-long}
addressType: IPv4
ports: [{name: http, port: 9000}]
endpoints: [{addresses: [10.244.0.1]}]
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: plain}
spec:
  virtualhost: {fqdn: plain.test}
  routes:
  - services: [{name: moving, port: 80, weight: 3}, {name: a, port: 80, weight: 1}]
    requestHeadersPolicy: {set: [{name: x-site, value: plain}]}
  - conditions: [{prefix: /checked}]
    services: [{name: abc, port: 80}]
    healthCheckPolicy: {path: /healthy/9000, intervalSeconds: 30, timeoutSeconds: 30}
    loadBalancerPolicy: {strategy: WeightedLeastRequest}
  - conditions: [{prefix: /long}]
    services: [{name: a-service-whose-name-makes-a-cluster-name-long, port: 80}]
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: secure}
spec:
  virtualhost: {fqdn: secure.test, tls: {secretName: cert}}
  routes:
  - services: [{name: abc, port: 81}]
    loadBalancerPolicy: {strategy: Cookie}
  - conditions: [{prefix: /verified}]
    services:
    - name: a
      port: 80
      protocol: tls
      validation: {caSecret: trusted, subjectName: backend.test}
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: guarded}
spec:
  virtualhost:
    fqdn: guarded.test
    tls: {secretName: cert, clientValidation: {caSecret: trusted}}
    authorization: {extensionRef: {name: auth}}
  includes: [{name: child, namespace: team}]
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: child, namespace: team}
spec:
  routes:
  - services: [{name: b, port: 80, protocol: h2c}]
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: through}
spec:
  virtualhost: {fqdn: through.test, tls: {passthrough: true}}
  tcpproxy:
    services: [{name: b, port: 80}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ingress}
spec:
  tls: [{hosts: [ingress.test], secretName: cert}]
  rules:
  - host: ingress.test
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: c, port: {number: 80}}}}
---
# The two control planes word its error differently.
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: invalid}
spec:
  virtualhost: {fqdn: invalid.test}
  routes:
  - services: [{name: absent, port: 80}]
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: orphan}
spec:
  routes:
  - services: [{name: a, port: 80}]
