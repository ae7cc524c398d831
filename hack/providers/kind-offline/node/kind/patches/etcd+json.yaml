# This etcd is too old for the probes that kubeadm gives it.
- {op: replace, path: /spec/containers/0/startupProbe/httpGet/path, value: /health}
- {op: replace, path: /spec/containers/0/readinessProbe/httpGet/path, value: /health}
- {op: replace, path: /spec/containers/0/livenessProbe/httpGet/path, value: /health}
- {op: add, path: /spec/containers/0/command/-, value: --unsafe-no-fsync}
