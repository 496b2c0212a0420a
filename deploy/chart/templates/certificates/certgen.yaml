{{- define "isoline.certgenJob" -}}
backoffLimit: 10
template:
  metadata:
    labels:
      {{- include "isoline.labels" (list . "certgen" dict) | nindent 6 }}
    {{- with .Values.certificates.certgen.podAnnotations }}
    annotations:
      {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    serviceAccountName: {{ include "isoline.name" . }}-certgen
    restartPolicy: OnFailure
    {{- include "isoline.pod" (list . (omit .Values.controlPlane "affinity")) | nindent 4 }}
    containers:
      - name: certgen
        {{- include "isoline.container" . | nindent 8 }}
        args:
          - certgen
          - --kube
          - --incluster
          - --renew
          - --namespace={{ .Release.Namespace }}
          - --secrets-name-suffix=-{{ include "isoline.name" . }}
          - --certificate-lifetime={{ .Values.certificates.lifetimeDays }}
        resources:
          {{- toYaml .Values.helperResources | nindent 10 }}
{{- end }}

{{- if eq .Values.certificates.source "certgen" }}
{{- $name := include "isoline.name" . }}
{{- $job := include "isoline.certgenJob" . }}
{{- /*
No hook, so that it runs under any tool that applies manifests. A Job cannot be changed, so its name
follows its content. It has no time to live, since a GitOps tool would make it again and again.
*/ -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "isoline.metadata" (list . "certgen" (print "-certgen-" (sha256sum $job | trunc 8))) | nindent 2 }}
spec:
  {{- $job | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "isoline.metadata" (list . "certgen" "-certgen") | nindent 2 }}
spec:
  schedule: {{ .Values.certificates.certgen.schedule | quote }}
  {{- /* Under Forbid, one run that cannot be scheduled would stop all later ones. */}}
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      {{- $job | nindent 6 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "isoline.metadata" (list . "certgen" "-certgen") | nindent 2 }}
{{- if .Values.rbac.create }}
{{ include "isoline.grant" (dict "root" . "component" "certgen" "name" (print $name "-certgen") "namespace" .Release.Namespace "account" (print $name "-certgen") "rules" (include "isoline.certgenRules" .)) }}
{{- end }}
{{- end }}
