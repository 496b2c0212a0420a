{{- define "isoline.gatewayKinds" -}}
backendtlspolicies, gateways, grpcroutes, httproutes, listenersets, tcproutes, tlsroutes, udproutes
{{- end }}

{{/* The namespaced objects that routing is made from. Takes the root and the verbs. */}}
{{- define "isoline.readingRules" -}}
{{- $verbs := last . }}
- apiGroups: [""]
  resources: [secrets, services]
  verbs: [{{ $verbs }}]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [{{ $verbs }}]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [{{ $verbs }}]
- apiGroups: [projectcontour.io]
  resources: [extensionservices, httpproxies, tlscertificatedelegations]
  verbs: [{{ $verbs }}]
{{- if (first .).Values.gatewayApi.enabled }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [{{ include "isoline.gatewayKinds" . }}, referencegrants]
  verbs: [{{ $verbs }}]
- apiGroups: [isoline.internal]
  resources: [gatewayparameters]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{/* Those that are in no namespace. Takes the same. */}}
{{- define "isoline.clusterReadingRules" -}}
{{- if (first .).Values.gatewayApi.enabled }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses]
  verbs: [{{ last . }}]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{/* The control plane's, in each namespace that it watches. */}}
{{- define "isoline.watchedRules" -}}
{{- include "isoline.readingRules" (list . "get, list, watch") }}
- apiGroups: [networking.k8s.io]
  resources: [ingresses/status]
  verbs: [update]
- apiGroups: [projectcontour.io]
  resources: [extensionservices/status, httpproxies/status]
  verbs: [update]
{{- if .Values.gatewayApi.enabled }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [{{ include "isoline.gatewayKinds" . | replace "," "/status," }}/status]
  verbs: [update]
{{- end }}
{{- if include "isoline.provisions" . }}
- apiGroups: [""]
  resources: [secrets, serviceaccounts, services]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, update, delete]
{{- end }}
{{- end }}

{{/* The control plane's, for objects in no namespace. */}}
{{- define "isoline.clusterRules" -}}
{{- include "isoline.clusterReadingRules" (list . "get, list, watch") }}
{{- if .Values.gatewayApi.enabled }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses/status]
  verbs: [update]
{{- end }}
{{- if .Values.rbac.readNodes }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{/* The control plane's, in its own namespace. Kubernetes cannot limit `create` to a name. */}}
{{- define "isoline.ownRules" -}}
{{- $name := include "isoline.name" . }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: {{ list $name (print $name "-rejections") "isoline-balance" | toJson }}
  verbs: [get, update]
{{- if .Values.watchNamespaces }}
- apiGroups: [""]
  resources: [services]
  resourceNames: [{{ $name }}-envoy]
  verbs: [list, watch]
{{- if include "isoline.provisions" . }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ $name }}-gateway-ca]
  verbs: [get, list, watch, update]
{{- end }}
{{- end }}
{{- end }}

{{- define "isoline.certgenRules" -}}
{{- $name := include "isoline.name" . }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [xdsca-{{ $name }}, contourcert-{{ $name }}, envoycert-{{ $name }}]
  verbs: [get, update]
{{- end }}
