{{- if and .Values.installCRD .Values.aggregateRoles }}
{{- $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
{{- range $role, $allowed := $verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rq-delayed-{{ $role }}
  labels:
    {{- include "rq-delayed.labels" $ | nindent 4 }}
    # Kubernetes passes view on to edit, and edit on to admin.
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
- apiGroups: [rq-delayed.io]
  resources: [delayedqueues]
  verbs: {{ toJson $allowed }}
{{- end }}
{{- end }}
