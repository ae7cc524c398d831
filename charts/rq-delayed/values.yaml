image:
  # No image is published: build the Dockerfile, and name the result here.
  repository: rq-delayed
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

redis:
  # The image of each managed Redis: version 7 or later, with redis-server on its PATH.
  # A change restarts every managed Redis.
  image: redis:8.2

# The namespaces whose DelayedQueues are served, each through a Role. If empty, all, through a ClusterRole.
watchNamespaces: []

# False for a second release in one cluster: only one can own the CustomResourceDefinition.
installCRD: true

resources:
  requests: {cpu: 50m, memory: 192Mi}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
