{{- if gt (.Values.replicas | default 1 | int) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "rq-delayed.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rq-delayed.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "rq-delayed.selector" . | nindent 6 }}
{{- end }}
