{{- if .Values.createNamespace -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace | quote }}
  {{- if not (or .Values.envoy.hostPorts.http .Values.envoy.hostPorts.https) }}
  labels:
    pod-security.kubernetes.io/enforce: restricted
  {{- end }}
{{- end }}
