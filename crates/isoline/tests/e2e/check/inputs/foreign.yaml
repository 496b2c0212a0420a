apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: blog
  annotations:
    konghq.com/strip-path: "true"
    nginx.ingress.kubernetes.io/proxy-body-size: 8m
    ingress.kubernetes.io/force-ssl-redirect: "false"
    nginx.ingress.kubernetes.io/whitelist-source-range: 10.0.0.0/8
spec:
  defaultBackend:
    service: {name: legacy, port: {number: 80}}
---
apiVersion: v1
kind: Service
metadata:
  name: legacy
  annotations:
    konghq.com/plugins: key-auth
spec:
  ports: [{port: 80}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: theirs
  annotations:
    kubernetes.io/ingress.class: nginx
    nginx.ingress.kubernetes.io/auth-type: basic
spec:
  defaultBackend:
    service: {name: legacy, port: {number: 80}}
