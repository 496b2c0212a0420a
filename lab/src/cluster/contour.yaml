# What a Contour v1.33 installation grants, and so all that Isoline may count on.
apiVersion: v1
kind: Namespace
metadata: {name: projectcontour}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: contour}
rules:
  - apiGroups: [""]
    resources: [configmaps, namespaces, secrets, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses/status]
    verbs: [create, get, update]
  - apiGroups: [projectcontour.io]
    resources: [contourconfigurations, extensionservices, httpproxies, tlscertificatedelegations]
    verbs: [get, list, watch]
  - apiGroups: [projectcontour.io]
    resources: [contourconfigurations/status, extensionservices/status, httpproxies/status]
    verbs: [create, get, update]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [backendtlspolicies, gatewayclasses, gateways, grpcroutes, httproutes,
                referencegrants, tcproutes, tlsroutes]
    verbs: [get, list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [backendtlspolicies/status, gatewayclasses/status, gateways/status,
                grpcroutes/status, httproutes/status, tcproutes/status, tlsroutes/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: contour}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: contour}
subjects:
  - {kind: User, name: contour}
  - {kind: ServiceAccount, name: contour, namespace: projectcontour}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: contour, namespace: projectcontour}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: contour, namespace: projectcontour}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: contour}
subjects:
  - {kind: User, name: contour}
  - {kind: ServiceAccount, name: contour, namespace: projectcontour}
