# A route
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: a}
spec:
  routes:
  - &route
    services: [{name: "s", port: 0x50}]
    enableWebsockets: yes
  - <<: *route
---
apiVersion: v1
kind: Secret
metadata:
  name: !!str 's'
stringData:
  tls.crt: |
    text
