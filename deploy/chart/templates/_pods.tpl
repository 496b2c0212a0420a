{{/* What every container of Isoline's image has. */}}
{{- define "isoline.container" -}}
{{- $image := merge (dict "tag" (.Values.image.tag | default .Chart.AppVersion)) .Values.image -}}
image: {{ include "isoline.imageReference" $image | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
command: [/bin/isoline]
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
{{- end }}

{{/* What every pod has. Takes the root, and the values that say where the pod runs. */}}
{{- define "isoline.pod" -}}
{{- $root := first . -}}
enableServiceLinks: false
securityContext:
  {{- toYaml $root.Values.podSecurityContext | nindent 2 }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* The zone is empty before Kubernetes 1.35; Isoline then takes that of the Node. */}}
{{- define "isoline.whereabouts" -}}
- name: CONTOUR_NAMESPACE
  valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- name: NODE_NAME
  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
- name: ZONE
  valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
{{- end }}

{{/* Takes the root, a component and its values. */}}
{{- define "isoline.spread" -}}
{{- $selector := include "isoline.selector" (initial .) -}}
{{- $spread := (last .).spread -}}
topologySpreadConstraints:
{{- range $key, $how := dict "topology.kubernetes.io/zone" $spread.zones "kubernetes.io/hostname" $spread.nodes }}
{{- if ne $how "none" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: {{ ternary "DoNotSchedule" "ScheduleAnyway" (eq $how "required") }}
    {{- /* Counting the pods that a rollout is about to remove would leave the new ones uneven. */}}
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- $selector | nindent 8 }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the root, a component, the end of the name, and the component's values. */}}
{{- define "isoline.disruptionBudget" -}}
{{- if (last .).disruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "isoline.metadata" (initial .) | nindent 2 }}
spec:
  maxUnavailable: {{ (last .).disruptionBudget.maxUnavailable }}
  {{- /* A pod that never became ready must not hold up the drain of its node. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "isoline.selector" (slice . 0 2) | nindent 6 }}
{{- end }}
{{- end }}
