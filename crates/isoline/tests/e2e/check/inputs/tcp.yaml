apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: root}
spec:
  virtualhost: {fqdn: shop.test, tls: {passthrough: true}}
  includes: [{name: requests}, {name: both, conditions: [{prefix: /both}]}]
  tcpproxy: {include: {name: both}}
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: both}
spec:
  routes: [{services: [{name: catalog, port: 80}]}]
  tcpproxy: {include: {name: connections}}
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: requests}
spec:
  routes: [{services: [{name: catalog, port: 80}]}]
  tcpproxy: {services: [{name: catalog, port: 80}]}
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: connections}
spec:
  routes: [{services: [{name: catalog, port: 80}]}]
  tcpproxy: {services: [{name: catalog, port: 80}]}
