{{- with .Values.envoy.autoscaling }}
{{- if .enabled }}
{{- if ne $.Values.envoy.kind "Deployment" }}{{ fail "envoy.autoscaling needs envoy.kind: Deployment" }}{{ end -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "isoline.metadata" (list $ "envoy" "-envoy") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "isoline.name" $ }}-envoy}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: ContainerResource
      containerResource:
        name: cpu
        container: envoy
        target: {type: Utilization, averageUtilization: {{ .cpuPercent }}}
{{- end }}
{{- end }}
