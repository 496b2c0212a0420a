{{- define "isoline.findingRules" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list]
{{- end }}

{{- define "isoline.forwardingRules" }}
- apiGroups: [""]
  resources: [pods/portforward]
  verbs: [create, get]
{{- end }}

{{- with .Values.rbac.onCall.subjects }}
{{- $grant := dict "root" $ "component" "on-call" "subjects" . }}
{{- $name := include "isoline.globalName" $ }}
{{- /* Forwarding reaches any port of a pod, so it is granted only in the release's namespace. */}}
{{- $forward := dict "name" (print $name ":port-forward") "namespace" $.Release.Namespace "rules" (include "isoline.forwardingRules" $) }}
{{ include "isoline.grant" (merge $forward $grant) }}
{{ include "isoline.grant" (merge (dict "name" (print $name ":find-pods") "rules" (include "isoline.findingRules" $)) $grant) }}
{{- if $.Values.rbac.onCall.readObjects }}
{{- /* A streaming list is a watch. */}}
{{- $reading := list $ "get, list, watch" }}
{{- $read := dict "name" (print $name ":read-objects") "clusterRules" (include "isoline.clusterReadingRules" $reading) "watchedRules" (include "isoline.readingRules" $reading) }}
{{- include "isoline.grantWhereWatched" (merge $read $grant) }}
{{- end }}
{{- end }}
