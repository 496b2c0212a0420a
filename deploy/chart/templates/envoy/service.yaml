{{- $service := .Values.envoy.service -}}
{{- $optional := pick $service "ipFamilyPolicy" -}}
{{- if ne $service.type "ClusterIP" }}
{{- $optional = merge $optional (pick $service "externalTrafficPolicy") -}}
{{- end }}
{{- if eq $service.type "LoadBalancer" }}
{{- $optional = merge $optional (pick $service "loadBalancerClass" "loadBalancerIP" "loadBalancerSourceRanges") -}}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "isoline.metadata" (list . "envoy" "-envoy") | nindent 2 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  {{- range $key, $value := $optional }}
  {{- if $value }}{{ dict $key $value | toYaml | nindent 2 }}{{ end }}
  {{- end }}
  selector:
    {{- include "isoline.selector" (list . "envoy") | nindent 4 }}
  ports:
    {{- range $name, $port := $service.ports }}
    - name: {{ $name }}
      port: {{ $port }}
      targetPort: {{ $name }}
      {{- if and (ne $service.type "ClusterIP") (get $service.nodePorts $name) }}
      nodePort: {{ get $service.nodePorts $name }}
      {{- end }}
    {{- end }}
    {{- with $service.extraPorts }}{{ toYaml . | nindent 4 }}{{ end }}
