apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: contour
  listeners:
    - {name: one, port: 80, protocol: HTTP}
    - {name: clash, port: 2, protocol: HTTP}
    - {name: two, port: 81, protocol: HTTP}
    - {name: https, port: 443, protocol: projectcontour.io/https}
    - name: checked
      port: 444
      protocol: TLS
      tls: {mode: Passthrough, frontendValidation: {caCertificateRefs: []}}
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: no-http-port}
spec:
  virtualhost: {fqdn: secure.test, tls: {secretName: cert}}
  routes: [{services: [{name: a, port: 80}]}]
---
kind: HTTPRouteList
apiVersion: gateway.networking.k8s.io/v1
items:
  - metadata: {name: a-first}
    spec: &spec
      parentRefs: [{name: edge, sectionName: one}]
      hostnames: [equal.test]
      rules: [{backendRefs: [{name: a, port: 80}]}]
  - metadata: {name: equal-matches}
    spec: *spec
