{{- $labels := merge (include "rq-delayed.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "rq-delayed.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "rq-delayed.selector" . | nindent 6 }}
  podMetricsEndpoints:
  # So that `namespace` stays the resource's, and does not become the operator's.
  - {port: http, honorLabels: true}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "rq-delayed.name" . }}-timers
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  {{- with .Values.watchNamespaces }}
  namespaceSelector: {matchNames: {{ toStrings . | toJson }}}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: rq-delayed
      app.kubernetes.io/component: timer
  podMetricsEndpoints:
  - port: http
    relabelings:
    - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_rq_delayed_io_name], targetLabel: delayedqueue}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "rq-delayed.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
{{- /* Another release's operator must not stand in for this one. */}}
{{- $ours := printf "absent(rq_delayed_operator_resources{namespace=%q, pod=~%q})" .Release.Namespace (printf "%s-.*" (include "rq-delayed.name" . | trunc 56)) }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "absent(rq_delayed_operator_resources)" $ours | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rq-delayed.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson (merge (deepCopy $labels) (dict "grafana_dashboard" "1")) }}
data:
  rq-delayed.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
