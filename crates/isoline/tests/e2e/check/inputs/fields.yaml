apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: shop
  lables: {team: shop}
spec:
  virtualhost:
    fqdn: shop.test
  routes:
    - conditions:
        - prefx: /cart
      services:
        - name: catalog
          port: "80"
    - conditions:
        - prefix: /slow
      services:
        - name: catalog
          port: 80
          timeoutPolicy:
            response: 5s
    # The faults above do not hide this one.
    - conditions:
        - prefix: /slower
      timeoutPolicy:
        response: 5 minutes
      services:
        - name: catalog
          port: 80
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: blog
spec:
  rules:
    - hots: blog.test
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: catalog, port: {number: 80}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: wiki
spec:
  ingressClassName: contuor
  defaultBackend:
    service: {name: catalog, port: {number: 80}}
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: news
spec:
  virtualhost:
    fqdn: news.test
  routes:
    services: [{name: catalog, port: 80}]
