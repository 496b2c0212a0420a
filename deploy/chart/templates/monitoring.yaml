{{- $name := include "isoline.name" . -}}
{{- $monitoring := .Values.monitoring -}}
{{- if $monitoring.serviceMonitor.enabled -}}
{{- /* Apart from Envoy's Service, so that no load balancer exposes the statistics. */ -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "isoline.metadata" (list . "envoy-metrics" "-envoy-metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "isoline.selector" (list . "envoy") | nindent 4 }}
  ports:
    - {name: metrics, port: 8002, targetPort: metrics}
{{- range list (list "control-plane" "" "/metrics") (list "envoy-metrics" "-envoy" "/stats/prometheus") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "isoline.metadata" (list $ (first .) (index . 1) $monitoring.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "isoline.selector" (list $ (first .)) | nindent 6 }}
  endpoints:
    - port: metrics
      path: {{ last . }}
      interval: {{ $monitoring.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ print $name (index . 1) | quote }}}
{{- end }}
{{- end }}
{{- if $monitoring.alerts.enabled }}
{{- $jobs := printf "namespace=%q, job=\"%s${1}\"" .Release.Namespace $name }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "isoline.metadata" (list . "monitoring" "" $monitoring.alerts.labels) | nindent 2 }}
spec:
  {{- regexReplaceAll "job=\"isoline(-envoy)?\"" (.Files.Get "monitoring/alerts.yaml") $jobs | trim | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "isoline.metadata" (list . "monitoring" "-dashboard" $monitoring.dashboard.labels) | nindent 2 }}
data:
  isoline.json: |
    {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
