# Each Gateway of this class gets two Envoys and a LoadBalancer Service in its own namespace.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: isoline
spec:
  controllerName: isoline.internal/gateway-controller
  parametersRef:
    group: isoline.internal
    kind: GatewayParameters
    namespace: projectcontour
    name: isoline
---
apiVersion: isoline.internal/v1alpha1
kind: GatewayParameters
metadata:
  name: isoline
  namespace: projectcontour
spec:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  service:
    type: LoadBalancer
