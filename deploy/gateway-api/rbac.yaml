# What Isoline needs for Gateway API, beside the roles of a Contour installation. Change the
# ServiceAccount in both bindings if yours is another. See docs/gateway-fleets.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: isoline-gateway-api
rules:
  - apiGroups: [gateway.networking.k8s.io]
    resources:
      - backendtlspolicies
      - gatewayclasses
      - gateways
      - grpcroutes
      - httproutes
      - listenersets
      - referencegrants
      - tcproutes
      - tlsroutes
      - udproutes
    verbs: [get, list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources:
      - backendtlspolicies/status
      - gatewayclasses/status
      - gateways/status
      - grpcroutes/status
      - httproutes/status
      - listenersets/status
      - tcproutes/status
      - tlsroutes/status
      - udproutes/status
    verbs: [update]
  - apiGroups: [isoline.internal]
    resources: [gatewayparameters]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps, namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: isoline-gateway-api
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: isoline-gateway-api}
subjects:
  - {kind: ServiceAccount, name: contour, namespace: projectcontour}
---
# Only for Gateways with Envoys of their own: leave these two out with gateway.gatewayRef. With
# --watch-namespaces, bind the role in each of those namespaces and in Isoline's own instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: isoline-gateway-fleets
rules:
  - apiGroups: [""]
    resources: [secrets, serviceaccounts, services]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: isoline-gateway-fleets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: isoline-gateway-fleets}
subjects:
  - {kind: ServiceAccount, name: contour, namespace: projectcontour}
