{{/*
A role and its binding: in `namespace`, or without one for the cluster. Takes a dictionary that also
has `root`, `component`, `name`, `rules`, and either `subjects` or the name of an `account`.
*/}}
{{- define "isoline.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $metadata := dict "name" .name "labels" (include "isoline.labels" (list .root .component dict) | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
{{- $account := dict "kind" "ServiceAccount" "name" .account "namespace" .root.Release.Namespace -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote .name }}}
subjects:
  {{- .subjects | default (list $account) | toYaml | nindent 2 }}
{{- end }}

{{/*
Grants `clusterRules` for the cluster, and `watchedRules` wherever Isoline watches. The other keys
are those of "isoline.grant".
*/}}
{{- define "isoline.grantWhereWatched" -}}
{{- $namespaces := .root.Values.watchNamespaces -}}
{{- range $namespaces }}
{{ include "isoline.grant" (merge (dict "namespace" . "rules" $.watchedRules) $) }}
{{- end }}
{{- with print .clusterRules (ternary .watchedRules "" (empty $namespaces)) }}
{{ include "isoline.grant" (merge (dict "rules" .) $) }}
{{- end }}
{{- end }}
