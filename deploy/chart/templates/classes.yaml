{{- $labels := include "isoline.labels" (list . "control-plane" dict) -}}
{{- if .Values.ingressClass.create -}}
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ .Values.ingressClass.name | default "contour" | quote }}
  labels:
    {{- $labels | nindent 4 }}
  {{- if .Values.ingressClass.default }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: "true"
  {{- end }}
spec:
  controller: isoline.internal/ingress-controller
{{- end }}
{{- with .Values.gatewayApi }}
{{- if and .enabled .gatewayClass.create }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: {{ .gatewayClass.name | quote }}
  labels:
    {{- $labels | nindent 4 }}
spec:
  controllerName: {{ .controllerName | quote }}
  {{- with .gatewayClass.parametersRef }}
  parametersRef:
    {{- merge (dict "group" "isoline.internal" "kind" "GatewayParameters") . | toYaml | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
