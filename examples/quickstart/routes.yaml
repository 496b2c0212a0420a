# Edit this file while `cargo xtask demo` runs: traffic follows as soon as you save.
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: hello
spec:
  virtualhost:
    fqdn: hello.test
  routes:
    # curl -H 'Host: hello.test' http://127.0.0.1:8080/
    - services:
        - name: blue # Try green here.
          port: 80

    # curl -H 'Host: hello.test' http://127.0.0.1:8080/next/page
    - conditions:
        - prefix: /next
      pathRewritePolicy:
        replacePrefix:
          - replacement: /v2
      services:
        - name: green
          port: 80

    # curl -H 'Host: hello.test' http://127.0.0.1:8080/canary
    - conditions:
        - prefix: /canary
      services:
        - name: blue
          port: 80
          weight: 80
        - name: green
          port: 80
          weight: 20
---
# curl -H 'Host: ingress.test' http://127.0.0.1:8080/
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hello
spec:
  rules:
    - host: ingress.test
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: green
                port:
                  name: http
