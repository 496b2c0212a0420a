{{/* The configuration file. */}}
{{- define "isoline.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- if $config.gateway }}{{ fail "set gatewayApi.gatewayRef in place of config.gateway, so that the roles match" }}{{ end -}}
{{- with .Values.gatewayApi.gatewayRef -}}
{{- if not $.Values.gatewayApi.enabled }}{{ fail "gatewayApi.gatewayRef needs gatewayApi.enabled" }}{{ end -}}
{{- $_ := set $config "gateway" (dict "gatewayRef" .) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end }}

{{/* The arguments of the control plane. */}}
{{- define "isoline.serveArguments" -}}
{{- $name := include "isoline.name" . -}}
- serve
- --incluster
- --config-path=/config/isoline.yaml
- --log-format={{ .Values.controlPlane.logFormat }}
- --contour-cafile=/certs/ca.crt
- --contour-cert-file=/certs/tls.crt
- --contour-key-file=/certs/tls.key
- --zone=$(ZONE)
- --leader-election-resource-name={{ $name }}
- --envoy-service-name={{ $name }}-envoy
{{- if .Values.ipv6 }}
{{- range list "xds" "http" "health" "stats" "envoy-service-http" "envoy-service-https" "om-enforced-health" }}
- "--{{ . }}-address=::"
{{- end }}
{{- else }}
- --xds-address=0.0.0.0
{{- end }}
{{- with .Values.ingressClass.name }}
- --ingress-class-name={{ . }}
{{- end }}
{{- with .Values.watchNamespaces }}
- --watch-namespaces={{ join "," . }}
{{- end }}
{{- if .Values.envoy.overload.failReadiness }}
- --om-enforced-health-port=8003
{{- end }}
{{- if .Values.gatewayApi.enabled }}
- --gateway-controller-name={{ .Values.gatewayApi.controllerName }}
{{- else }}
- --disable-feature=gateways
{{- end }}
{{- if include "isoline.provisions" . }}
- --gateway-envoy-image={{ include "isoline.imageReference" .Values.envoy.image }}
- --gateway-xds-address={{ $name }}.{{ .Release.Namespace }}.svc
- --gateway-ca-secret={{ $name }}-gateway-ca
{{- end }}
{{- with .Values.controlPlane.extraArgs }}
{{ toYaml . }}
{{- end }}
{{- end }}
