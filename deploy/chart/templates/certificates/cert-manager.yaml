{{- if eq .Values.certificates.source "cert-manager" }}
{{- $name := include "isoline.name" . }}
{{- $issuer := .Values.certificates.certManager.issuerRef }}
{{- $hours := mul .Values.certificates.lifetimeDays 24 }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" (print $name "-xds") -}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "isoline.metadata" (list . "certificates" "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "isoline.metadata" (list . "certificates" "-xds-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-xds-ca
  secretName: {{ $name }}-xds-ca
  duration: 87600h
  {{- /* With the same key, what the CA has signed stays valid when it is renewed. */}}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "isoline.metadata" (list . "certificates" "-xds") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-xds-ca}
{{- end }}
{{- range $end, $usage := dict "controlPlane" "server auth" "envoy" "client auth" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "isoline.metadata" (list $ "certificates" (print "-" (kebabcase $end))) | nindent 2 }}
spec:
  secretName: {{ include "isoline.certificateSecret" (list $ $end) }}
  {{- /* Envoy expects the name `contour`, whatever address it dials. */}}
  dnsNames: [{{ ternary "envoy" "contour" (eq $end "envoy") }}]
  usages: [digital signature, {{ $usage }}]
  duration: {{ $hours }}h
  renewBefore: {{ div (mul $hours 2) 3 }}h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
{{- end }}
