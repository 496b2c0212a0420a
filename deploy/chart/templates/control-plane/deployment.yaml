{{- $own := .Values.controlPlane -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "isoline.metadata" (list . "control-plane" "") | nindent 2 }}
data:
  isoline.yaml: |
    {{- include "isoline.config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "isoline.metadata" (list . "control-plane" "") | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "isoline.selector" (list . "control-plane") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "isoline.labels" (list . "control-plane" $own.podLabels) | nindent 8 }}
      annotations:
        {{- /* Isoline reads the file only as it starts. */}}
        {{- $checksum := dict "checksum/config" (include "isoline.config" . | sha256sum) }}
        {{- merge $checksum $own.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "isoline.name" . }}
      {{- include "isoline.pod" (list . $own) | nindent 6 }}
      {{- include "isoline.spread" (list . "control-plane" $own) | nindent 6 }}
      containers:
        - name: isoline
          {{- include "isoline.container" . | nindent 10 }}
          args:
            {{- include "isoline.serveArguments" . | nindent 12 }}
          env:
            {{- include "isoline.whereabouts" . | nindent 12 }}
            {{- with $own.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: xds, containerPort: 8001}
            - {name: metrics, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: certificates, mountPath: /certs, readOnly: true}
            {{- with $own.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ include "isoline.name" . }}}
        - name: certificates
          secret: {secretName: {{ include "isoline.certificateSecret" (list . "controlPlane") | quote }}}
        {{- with $own.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
{{ include "isoline.disruptionBudget" (list . "control-plane" "" $own) }}
