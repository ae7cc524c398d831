image:
  # No image is published: build the Dockerfile, and name the result here.
  repository: rq-delayed
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
# Consoles run from that image too, and look for Secrets of these names in their own namespaces.
imagePullSecrets: []

# With 2, one operator leads and the other stands by, on another node if there is one.
replicas: 1

redis:
  # The image of each managed Redis: version 7 or later, with redis-server on its PATH.
  # A change restarts every managed Redis.
  image: redis:8.2

# The namespaces whose DelayedQueues are served, each through a Role. If empty, all, through a ClusterRole.
watchNamespaces: []

# For the operator's pod and for every pod that it makes.
#   Default    Every pod runs as a fixed user and group.
#   OpenShift  No pod names a user or a group: the cluster or the image chooses them.
#   Strict     The same, and workers too have a read-only root.
securityProfile: Default

# False for a second release in one cluster: only one can own the CustomResourceDefinition.
installCRD: true
# With the CRD, ClusterRoles that let the built-in view and edit roles see and change DelayedQueues.
aggregateRoles: true

log:
  json: false
  verbose: false

# These need the Prometheus Operator.
monitoring:
  # Scrapes the operator and every timer.
  podMonitor: false
  # The rules of files/alerts.yaml.
  alerts: false
  # files/dashboard.json, in a ConfigMap for Grafana's sidecar.
  dashboard: false
  # For all three, if your Prometheus or Grafana selects them by label.
  labels: {}

resources:
  requests: {cpu: 50m, memory: 192Mi}
podSecurityContext:
  runAsNonRoot: true
  # Left out, while they are 10001, unless securityProfile is Default.
  runAsUser: 10001
  runAsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
