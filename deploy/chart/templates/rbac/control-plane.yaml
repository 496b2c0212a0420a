{{- $name := include "isoline.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "isoline.metadata" (list . "control-plane" "") | nindent 2 }}
{{- if .Values.rbac.create }}
{{- $grant := dict "root" . "component" "control-plane" "account" $name }}
{{- $own := dict "name" $name "namespace" .Release.Namespace "rules" (include "isoline.ownRules" .) }}
{{- $wide := dict "name" (include "isoline.globalName" .) "clusterRules" (include "isoline.clusterRules" .) "watchedRules" (include "isoline.watchedRules" .) }}
{{ include "isoline.grant" (merge $own $grant) }}
{{- include "isoline.grantWhereWatched" (merge $wide $grant) }}
{{- end }}
