{{- $own := .Values.envoy -}}
{{- $isDeployment := eq $own.kind "Deployment" -}}
{{- /* A node has no room for a second pod with the same host port. */ -}}
{{- $surge := ternary 0 (ternary "25%" "10%" $isDeployment) (gt (add $own.hostPorts.http $own.hostPorts.https) 0) -}}
{{- $rollingUpdate := $own.rollingUpdate | default (dict "maxSurge" $surge "maxUnavailable" (ternary 1 0 (empty $surge))) -}}
apiVersion: apps/v1
kind: {{ $own.kind }}
metadata:
  {{- include "isoline.metadata" (list . "envoy" "-envoy") | nindent 2 }}
spec:
  {{- if and $isDeployment (not $own.autoscaling.enabled) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  {{ ternary "strategy" "updateStrategy" $isDeployment }}:
    type: RollingUpdate
    rollingUpdate:
      {{- toYaml $rollingUpdate | nindent 6 }}
  selector:
    matchLabels:
      {{- include "isoline.selector" (list . "envoy") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "isoline.labels" (list . "envoy" $own.podLabels) | nindent 8 }}
      annotations:
        {{- merge (dict "kubectl.kubernetes.io/default-container" "envoy") $own.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "isoline.name" . }}-envoy
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ int $own.drain.timeoutSeconds }}
      {{- include "isoline.pod" (list . $own) | nindent 6 }}
      {{- if $isDeployment }}
      {{- include "isoline.spread" (list . "envoy" $own) | nindent 6 }}
      {{- end }}
      initContainers:
        - {{ include "isoline.bootstrapContainer" . | indent 10 | trim }}
      containers:
        - {{ include "isoline.envoyContainer" . | indent 10 | trim }}
        - {{ include "isoline.drainContainer" . | indent 10 | trim }}
      volumes:
        - {name: config, emptyDir: {}}
        - {name: admin, emptyDir: {}}
        - name: certificates
          secret: {secretName: {{ include "isoline.certificateSecret" (list . "envoy") | quote }}}
        {{- with $own.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "isoline.metadata" (list . "envoy" "-envoy") | nindent 2 }}
automountServiceAccountToken: false
{{- if $isDeployment }}
---
{{ include "isoline.disruptionBudget" (list . "envoy" "-envoy" $own) }}
{{- end }}
