{{- $name := include "rq-delayed.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rq-delayed.labels" . | nindent 4 }}
{{- range $namespace := .Values.watchNamespaces | uniq | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "rq-delayed.labels" $ | nindent 4 }}
rules:
- apiGroups: [rq-delayed.io]
  resources: [delayedqueues]
  verbs: [get, list, watch]
- apiGroups: [rq-delayed.io]
  resources: [delayedqueues/status]
  verbs: [patch]
# Some clusters ask for this before a child may set blockOwnerDeletion.
- apiGroups: [rq-delayed.io]
  resources: [delayedqueues/finalizers]
  verbs: [update]
- apiGroups: [apps]
  resources: [deployments, statefulsets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, delete]
# Pods are patched to retire them, and to keep node autoscalers off them.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch]
# It makes the managed Redis's password and the console's token, and can't read those or any other Secret.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
# It grows the managed Redis's volume.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, patch]
# Only a workload's Events say why its pods were refused.
- apiGroups: [""]
  resources: [events]
  verbs: [list, create]
# A namespace's default requests win over the operator's.
- apiGroups: [""]
  resources: [limitranges]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "rq-delayed.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
- kind: ServiceAccount
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
{{- end }}
