apiVersion: rq-delayed.io/v1alpha1
kind: DelayedQueue
metadata:
  name: shop
spec:
  image: localhost/shop:dev
  workers:
    - name: default
      queues: [high, default, low] # in order of priority
      concurrency: 20 # these jobs mostly wait on other services
      terminationGracePeriodSeconds: 30
      autoscaling:
        minReplicas: 2
        maxReplicas: 4
