{{- /* Here and not in crds/, which `helm upgrade` never updates. */ -}}
{{- if .Values.installCRD }}
{{ .Files.Get "files/crd.yaml" }}
{{- end }}
