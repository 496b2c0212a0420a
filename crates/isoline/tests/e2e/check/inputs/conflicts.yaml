apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: shop
spec:
  virtualhost:
    fqdn: shop.test
  routes:
    - conditions:
        - prefix: /cart
      services: [{name: catalog, port: 80}]
    - conditions:
        - prefix: /cart
      directResponsePolicy: {statusCode: 404}
    - conditions:
        - regex: /api/.*
      services: [{name: catalog, port: 80}]
    - conditions:
        - prefix: /api/v2
      services: [{name: catalog, port: 80}]
    # These two can be reached.
    - conditions:
        - exact: /api/health
      services: [{name: catalog, port: 80}]
    - conditions:
        - prefix: /cart
        - header: {name: x-beta, present: true}
      services: [{name: catalog, port: 80}]
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: blog
spec:
  virtualhost:
    fqdn: blog.test
  routes:
    - services: [{name: catalog, port: 80}]
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: new-blog
spec:
  virtualhost:
    fqdn: Blog.test
  routes:
    - services: [{name: catalog, port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: billing
  namespace: finance
spec:
  ports: [{port: 8080}]
