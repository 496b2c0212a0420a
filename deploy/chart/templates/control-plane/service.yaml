apiVersion: v1
kind: Service
metadata:
  {{- include "isoline.metadata" (list . "control-plane" "") | nindent 2 }}
spec:
  selector:
    {{- include "isoline.selector" (list . "control-plane") | nindent 4 }}
  ports:
    - {name: xds, port: 8001, targetPort: xds}
    - {name: metrics, port: 8000, targetPort: metrics}
  {{- with .Values.controlPlane.trafficDistribution }}
  trafficDistribution: {{ . }}
  {{- end }}
