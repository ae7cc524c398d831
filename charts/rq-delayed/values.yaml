image:
  # The operator's image, which consoles run too. No image is published, so build the Dockerfile, and name
  # the result here.
  repository: rq-delayed
  # The image's tag. If it is empty, the chart's `appVersion` is used.
  tag: ""
  # The image's pull policy, for the operator and for consoles.
  pullPolicy: IfNotPresent
# The Secrets with which that image is pulled, each as `{name: ...}`. A console's pod looks for Secrets of
# these names in its own namespace, so copy them there.
imagePullSecrets: []

# How many operator pods run. With 2, one does the work and the other stands by, on another node if there
# is one.
replicas: 1

redis:
  # The image of each Redis that the operator runs for a DelayedQueue. It must be version 7 or later, with
  # `redis-server` on its `PATH`. A change restarts every such Redis.
  image: redis:8.2

# The namespaces whose DelayedQueues the operator serves, with a Role in each. If the list is empty, it
# serves all namespaces, with a ClusterRole.
watchNamespaces: []

# The security settings of the operator's pod, and of every pod that it makes. With `Default`, each pod runs
# as a fixed user and group. With `OpenShift`, no pod names a user or a group, so the cluster or the image
# chooses them. `Strict` is like `OpenShift`, and also gives workers a read-only root filesystem.
securityProfile: Default

# Whether this release installs and upgrades the CustomResourceDefinition. Only one release in a cluster can
# own it, so set `false` for a second one.
installCRD: true
# Whether to install, with the CRD, ClusterRoles that let Kubernetes's built-in `view` and `edit` roles see
# and change DelayedQueues.
aggregateRoles: true

log:
  # Whether the operator logs one JSON object a line.
  json: false
  # Whether the operator logs at the level DEBUG.
  verbose: false

monitoring:
  # Whether to have Prometheus scrape the operator and every timer. This needs the Prometheus Operator.
  podMonitor: false
  # Whether to install the alerts of the chart's `files/alerts.yaml`. This needs the Prometheus Operator.
  alerts: false
  # Whether to install the chart's `files/dashboard.json`, in a ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # Labels for those three, in case your Prometheus or Grafana selects them by label.
  labels: {}

# The CPU and memory of the operator's container.
resources:
  requests: {cpu: 50m, memory: 192Mi}
# The security context of the operator's pod. Unless `securityProfile` is `Default`, the user and the group
# are left out while they are 10001.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
# More labels for the operator's pod.
podLabels: {}
# Annotations for the operator's pod.
podAnnotations: {}
# The node selector of the operator's pod.
nodeSelector: {}
# The tolerations of the operator's pod.
tolerations: []
# The affinity of the operator's pod.
affinity: {}
# The priority class of the operator's pod.
priorityClassName: ""
