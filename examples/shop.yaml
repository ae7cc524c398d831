apiVersion: rq-delayed.io/v1alpha1
kind: DelayedQueue
metadata:
  name: shop
spec:
  image: localhost/shop:dev
  workers:
    - name: default
      queues: [high, default] # in order of priority
      # These jobs mostly wait on other services and leave no state behind, so they share a lasting process.
      concurrency: 20
      terminationGracePeriodSeconds: 30
      autoscaling:
        minReplicas: 2
        maxReplicas: 4
    - name: reviews
      queues: [low]
      processes: 4 # By default each job has a process of its own, as under RQ.
      terminationGracePeriodSeconds: 30
      autoscaling:
        maxReplicas: 2
