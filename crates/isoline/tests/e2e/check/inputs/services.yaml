apiVersion: v1
kind: Service
metadata:
  name: catalog
spec:
  ports:
    - name: http
      port: 80
      targetPort: 9000
---
apiVersion: v1
kind: Service
metadata:
  name: billing
  namespace: finance
spec:
  ports:
    - name: http
      port: 80
