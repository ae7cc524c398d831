# rq-dashboard for the DelayedQueue "shop". Install rq-dashboard and six in your image, apply this, and run:
#   kubectl port-forward deployment/shop-dashboard 9181
# The dashboard can delete jobs and has no login here, so it listens only inside its pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-dashboard
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: shop-dashboard
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dashboard
          image: example.com/shop:1.4 # the workers' image: the dashboard unpickles their jobs
          command: [rq-dashboard, --bind, 127.0.0.1]
          env:
            - name: RQ_DASHBOARD_REDIS_URL
              valueFrom:
                secretKeyRef: {name: shop-dq-redis, key: url}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
