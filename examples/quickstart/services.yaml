# The demo's two sample backends. In a cluster, Kubernetes writes the EndpointSlices.
apiVersion: v1
kind: Service
metadata:
  name: blue
spec:
  ports:
    - name: http
      port: 80
      targetPort: 9101
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: blue
  labels:
    kubernetes.io/service-name: blue
addressType: IPv4
ports:
  - name: http
    port: 9101
endpoints:
  - addresses: [127.0.0.1]
---
apiVersion: v1
kind: Service
metadata:
  name: green
spec:
  ports:
    - name: http
      port: 80
      targetPort: 9102
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: green
  labels:
    kubernetes.io/service-name: green
addressType: IPv4
ports:
  - name: http
    port: 9102
endpoints:
  - addresses: [127.0.0.1]
