{{- /* `helm upgrade --reuse-values` brings no value that the installed release lacks, hence each `default`. */ -}}
{{- $profile := .Values.securityProfile | default "Default" -}}
{{- $replicas := .Values.replicas | default 1 | int -}}
{{- $security := .Values.podSecurityContext | default dict -}}
{{- /* Helm can't tell the chart's own user and group from chosen ones, but by their number. */ -}}
{{- range $field := list "runAsUser" "runAsGroup" -}}
{{- if and (ne $profile "Default") (eq (get $security $field | int) 10001) -}}
{{- $security = omit $security $field -}}
{{- end -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "rq-delayed.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rq-delayed.labels" . | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  {{- if gt $replicas 1 }}
  # One at a time, so that a version that can't start leaves an operator running.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- else }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "rq-delayed.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ toJson (merge (include "rq-delayed.labels" . | fromYaml) .Values.podLabels) }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "rq-delayed.name" . }}
      enableServiceLinks: false
      securityContext: {{ toJson $security }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "rq-delayed.selector" . | nindent 12 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
      - name: operator
        {{- $tag := .Values.image.tag | default .Chart.AppVersion }}
        {{- $image := printf "%s:%v" .Values.image.repository (kindIs "string" $tag | ternary $tag (int64 $tag)) }}
        image: {{ quote $image }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [rq-delayed, operator]
        args:
        - --host=$(POD_IP)
        - --port=8080
        - {{ printf "--redis-image=%s" .Values.redis.image | quote }}
        {{- if ne $profile "Default" }}
        - --security-profile={{ $profile }}
        {{- end }}
        {{- if .Values.log.json }}
        - --log-json
        {{- end }}
        {{- if .Values.log.verbose }}
        - --verbose
        {{- end }}
        {{- range .Values.watchNamespaces }}
        - {{ printf "--namespace=%v" . | quote }}
        {{- end }}
        env:
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
        # Without it kopf asks for the user's name, which a bare uid does not have.
        - name: POD_ID
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: RQ_DELAYED_LEASE
          value: {{ printf "%s/%s" .Release.Namespace (include "rq-delayed.name" .) | quote }}
        # The pod's name, so that a container that restarts need not wait for its own Lease to run out.
        - name: RQ_DELAYED_LEASE_HOLDER
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        # Consoles run from this image too.
        - name: RQ_DELAYED_IMAGE
          value: {{ quote $image }}
        - name: RQ_DELAYED_IMAGE_PULL_POLICY
          value: {{ quote .Values.image.pullPolicy }}
        - name: RQ_DELAYED_IMAGE_PULL_SECRETS
          value: "{{ range .Values.imagePullSecrets }}{{ .name }} {{ end }}"
        ports:
        - {name: http, containerPort: 8080}
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 1
          timeoutSeconds: 5
          failureThreshold: 180
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 5
          failureThreshold: 4
        # As PID 1 the operator would miss a SIGTERM that comes while it starts, and hold up the next one.
        # The kubelet sends it once this has seen a handler for it: bit 0x4000 of either mask.
        lifecycle:
          preStop:
            exec:
              command:
              - sh
              - -c
              - |
                while :; do
                  while read -r name mask; do
                    case $name$mask in SigBlk:*[4-7c-f]??? | SigCgt:*[4-7c-f]???) exit 0 ;; esac
                  done </proc/1/status || exit 1
                  sleep 0.1 || exit 1
                done
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
