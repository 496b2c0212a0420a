{{/* Writes the file that Envoy starts from. */}}
{{- define "isoline.bootstrapContainer" -}}
{{- $overload := .Values.envoy.overload -}}
{{- $limited := (.Values.envoy.resources | default dict).limits | default dict | dig "memory" "" -}}
{{- if and $overload.enabled (not $limited) (not $overload.maxHeap) -}}
{{- fail "envoy.overload needs envoy.resources.limits.memory or envoy.overload.maxHeap" -}}
{{- end -}}
name: bootstrap
{{ include "isoline.container" . }}
args:
  - bootstrap
  - /config/envoy.json
  - --xds-address={{ include "isoline.name" . }}.{{ .Release.Namespace }}.svc
  - --xds-protocol={{ .Values.envoy.xdsProtocol }}
  - --stats={{ .Values.envoy.stats }}
  - --zone=$(ZONE)
  - --node-name=$(NODE_NAME)
  - --resources-dir=/config
  - --envoy-cafile=/certs/ca.crt
  - --envoy-cert-file=/certs/tls.crt
  - --envoy-key-file=/certs/tls.key
  {{- if $overload.enabled }}
  {{- if $limited }}
  - --overload-memory-limit=$(ENVOY_MEMORY_LIMIT)
  {{- end }}
  {{- with $overload.maxHeap }}
  - --overload-max-heap={{ . }}
  {{- end }}
  {{- end }}
  {{- with $overload.maxConnections }}
  - --overload-downstream-max-conn={{ int64 . }}
  {{- end }}
env:
  {{- include "isoline.whereabouts" . | nindent 2 }}
  - name: ENVOY_MEMORY_LIMIT
    valueFrom: {resourceFieldRef: {containerName: envoy, resource: limits.memory, divisor: "1"}}
resources:
  {{- toYaml .Values.helperResources | nindent 2 }}
volumeMounts:
  - {name: config, mountPath: /config}
  - {name: certificates, mountPath: /certs, readOnly: true}
{{- end }}

{{- define "isoline.envoyContainer" -}}
{{- $own := .Values.envoy -}}
name: envoy
image: {{ include "isoline.imageReference" $own.image | quote }}
imagePullPolicy: {{ $own.image.pullPolicy }}
command: [envoy]
args:
  - --config-path
  - /config/envoy.json
  - --service-cluster
  - $(CONTOUR_NAMESPACE)
  - --service-node
  - $(POD_NAME)
  - --concurrency
  - {{ $own.concurrency | quote }}
  - --log-level
  - {{ $own.logLevel | quote }}
  - --disable-hot-restart
  {{- with $own.extraArgs }}{{ toYaml . | nindent 2 }}{{ end }}
env:
  {{- include "isoline.whereabouts" . | nindent 2 }}
  {{- with $own.extraEnv }}{{ toYaml . | nindent 2 }}{{ end }}
ports:
  {{- range $name, $port := dict "http" 8080 "https" 8443 }}
  - {name: {{ $name }}, containerPort: {{ $port }}{{ with get $own.hostPorts $name }}, hostPort: {{ . }}{{ end }}}
  {{- end }}
  - {name: metrics, containerPort: 8002}
{{- /* Envoy opens no port until it has its configuration, which a restart does not hasten. */}}
startupProbe:
  httpGet: {path: /ready, port: metrics}
  periodSeconds: 1
  timeoutSeconds: 2
  failureThreshold: 3600
readinessProbe:
  httpGet: {path: /ready, port: {{ ternary 8003 "metrics" $own.overload.failReadiness }}}
  periodSeconds: 2
  timeoutSeconds: 2
livenessProbe:
  httpGet: {path: /ready, port: metrics}
  timeoutSeconds: 10
  failureThreshold: 6
lifecycle:
  preStop:
    httpGet: {path: /shutdown, port: 8090}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
resources:
  {{- toYaml $own.resources | nindent 2 }}
volumeMounts:
  - {name: config, mountPath: /config, readOnly: true}
  - {name: certificates, mountPath: /certs, readOnly: true}
  - {name: admin, mountPath: /admin}
  {{- with $own.extraVolumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* Keeps a stopping Envoy alive until its clients have left. */}}
{{- define "isoline.drainContainer" -}}
{{- $drain := .Values.envoy.drain -}}
{{- if ge (int $drain.delaySeconds) (int $drain.timeoutSeconds) -}}
{{- fail "envoy.drain.delaySeconds must be less than envoy.drain.timeoutSeconds" -}}
{{- end -}}
name: shutdown-manager
{{ include "isoline.container" . }}
args: [envoy, shutdown-manager]
lifecycle:
  preStop:
    exec:
      command: [/bin/isoline, envoy, shutdown, --check-delay={{ int $drain.delaySeconds }}s, --check-interval=1s]
resources:
  {{- toYaml .Values.helperResources | nindent 2 }}
volumeMounts:
  - {name: admin, mountPath: /admin}
{{- end }}
