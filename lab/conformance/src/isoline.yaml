apiVersion: v1
kind: ServiceAccount
metadata: {name: contour, namespace: projectcontour}
---
apiVersion: v1
kind: Service
metadata: {name: contour, namespace: projectcontour}
spec:
  selector: {app: contour}
  ports: [{name: xds, port: 8001}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: contour, namespace: projectcontour}
spec:
  selector:
    matchLabels: {app: contour}
  template:
    metadata:
      labels: {app: contour}
    spec:
      serviceAccountName: contour
      containers:
        - name: isoline
          image: isoline
          args: ARGUMENTS
          env:
            - name: CONTOUR_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          readinessProbe:
            httpGet: {path: /readyz, port: 8000}
