apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: shop
spec:
  virtualhost:
    fqdn: shop.test
    tls:
      secretName: shop-cert
  includes:
    - name: chekout
      conditions:
        - prefix: /checkout
  routes:
    - services:
        - name: catalgo
          port: 80
    - conditions:
        - prefix: /pods
      services:
        - name: catalog
          port: 9000
    - conditions:
        - prefix: /bills
      services:
        - name: billing
          port: 80
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: checkout
spec:
  routes:
    - services:
        - name: catalog
          port: 80
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: blog
spec:
  rules:
    - host: blog.test
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: catalog
                port:
                  name: htpp
