apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
spec:
  gatewayClassName: isoline
  listeners:
    - name: http
      port: 80
      protocol: HTTP
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
spec:
  parentRefs:
    - name: edge
  hostnames: [shop.test]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /cart}
      backendRefs:
        - name: catalgo
          port: 80
    - matches:
        - path: {type: PathPrefix, value: /bills}
      backendRefs:
        - name: billing
          namespace: finance
          port: 80
    - matches:
        - path: {type: PathPrefix, value: /cart/}
      backendRefs:
        - name: catalog
          port: 80
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: blog
spec:
  parentRefs:
    - name: egde
  rules:
    - matches:
        - path: {type: Prefix, value: /}
      backendRefs:
        - name: catalog
          port: 80
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: wiki
spec:
  parentRefs:
    - name: edge
      sectionName: https
  rules:
    - backendRefs:
        - name: catalog
          port: 80
