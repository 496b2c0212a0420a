{{/* Leaves room for the longest suffix within a CronJob's 52 characters and a Service's 63. */}}
{{- define "isoline.name" -}}
{{- $ofRelease := ternary .Release.Name (print .Release.Name "-isoline") (contains "isoline" .Release.Name) -}}
{{- .Values.fullnameOverride | default $ofRelease | replace "." "-" | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* For roles outside the release's namespace, where a release of the same name may have some. */}}
{{- define "isoline.globalName" -}}
{{ include "isoline.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{/* Takes the root and a component. `isoline status` finds the control plane by these labels. */}}
{{- define "isoline.selector" -}}
app.kubernetes.io/name: isoline
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes the root, a component and further labels. */}}
{{- define "isoline.labels" -}}
{{- $root := first . -}}
{{- $own := include "isoline.selector" (slice . 0 2) | fromYaml -}}
{{- merge $own (last .) $root.Values.commonLabels | toYaml -}}
{{- end }}

{{/* Takes the root, a component, the end of the object's name, and optionally further labels. */}}
{{- define "isoline.metadata" -}}
{{- $root := first . -}}
name: {{ include "isoline.name" $root }}{{ index . 2 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "isoline.labels" (list $root (index . 1) (index (append . dict) 3)) | nindent 2 }}
{{- end }}

{{/* Takes the root, and "controlPlane" or "envoy". */}}
{{- define "isoline.certificateSecret" -}}
{{- $root := first . -}}
{{- $certificates := $root.Values.certificates -}}
{{- $stem := ternary "envoycert" "contourcert" (eq (last .) "envoy") -}}
{{- if eq $certificates.source "secrets" -}}
{{- get $certificates.secrets (last .) | required (printf "certificates.secrets.%s must name a Secret" (last .)) -}}
{{- else if eq $certificates.source "cert-manager" -}}
{{ include "isoline.name" $root }}-{{ kebabcase (last .) }}-tls
{{- else -}}
{{ $stem }}-{{ include "isoline.name" $root }}
{{- end -}}
{{- end }}

{{- define "isoline.imageReference" -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag }}{{ end }}
{{- end }}

{{/* Not empty if Gateways get Envoys of their own. */}}
{{- define "isoline.provisions" -}}
{{- if and .Values.gatewayApi.enabled (not .Values.gatewayApi.gatewayRef) }}true{{ end -}}
{{- end }}
