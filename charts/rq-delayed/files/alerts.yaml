# Every timer of a resource reports the same figures, hence `max by`.
groups:
- name: rq-delayed
  rules:
  - alert: RQDelayedRedisDown
    expr: max by (namespace, delayedqueue) (rq_delayed_redis_up) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No timer of {{ $labels.namespace }}/{{ $labels.delayedqueue }} can read Redis.
  - alert: RQDelayedRedisRefusesWrites
    expr: max by (namespace, delayedqueue) (rq_delayed_redis_writable) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }} refuses writes, so no job starts.
      description: Its disk may be full, or it may be a replica. `kubectl get dq -o wide` has Redis's own words.
  - alert: RQDelayedRedisFull
    expr: max by (namespace, delayedqueue) (max_over_time(rq_delayed_redis_full[5m])) == 1
    labels: {severity: critical}
    annotations:
      summary: The Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }} is at its maxmemory, and refuses new jobs.
      description: Give it more memory, or delete jobs and results. More workers don't help.
  - alert: RQDelayedRedisNearlyFull
    expr: |
      max by (namespace, delayedqueue) (
        rq_delayed_redis_memory_used_bytes / (rq_delayed_redis_memory_limit_bytes > 0)
      ) > 0.8
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }} uses {{ $value | humanizePercentage }} of its maxmemory.
  - alert: RQDelayedRedisSaveFailing
    expr: max by (namespace, delayedqueue) (rq_delayed_redis_save_failing) == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }} can't save, or can't rewrite its append-only file.
      description: Its disk may be about to fill. Its log says why.
  - alert: RQDelayedQueuesUnserved
    expr: max by (namespace, delayedqueue) (rq_delayed_unserved_queues) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }} has jobs in queues that nobody serves.
      description: The metric rq_delayed_unserved_jobs names them. Add each to a pool, or cancel its jobs.
  - alert: RQDelayedJobsWaiting
    # A rate holds its queue for as much of the time as it is used. If that is little, workers are lacking.
    expr: |
      max by (namespace, delayedqueue, queue) (rq_delayed_oldest_wait_seconds) > 300
      unless avg by (namespace, delayedqueue, queue) (avg_over_time(rq_delayed_queue_held[5m])) > 0.75
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Jobs in the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} wait over 5 minutes.
  - alert: RQDelayedJobsFailing
    expr: |
      max by (namespace, delayedqueue, queue) (
        rate(rq_delayed_jobs_failed_total[10m])
        / (rate(rq_delayed_jobs_failed_total[10m]) + rate(rq_delayed_jobs_finished_total[10m]))
      ) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over a tenth of the attempts in the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} fail.
  - alert: RQDelayedWorkersCrashing
    expr: max by (namespace, delayedqueue, queue) (changes(rq_delayed_jobs_recovered_total[30m])) >= 3
    labels: {severity: warning}
    annotations:
      summary: Workers of the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} keep dying with jobs.
  - alert: RQDelayedJobsHandedBack
    expr: max by (namespace, delayedqueue, queue) (rq_delayed_jobs_handed_back_repeatedly) > 0
    labels: {severity: warning}
    annotations:
      summary: Jobs in the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} keep being handed back with no progress.
      description: >-
        They outlast the grace period, so each deploy or eviction starts them over. Have them call
        rq_delayed.checkpoint, set the pool's strategy.type to Handover, or raise its terminationGracePeriodSeconds.
        `rq-delayed jobs` shows each job's hand-backs.
  - alert: RQDelayedNotReady
    expr: max by (namespace, delayedqueue) (rq_delayed_operator_condition{type="Ready"}) == 0
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.delayedqueue }} is not ready. `kubectl get dq -o wide` says why."
  - alert: RQDelayedMisconfigured
    expr: max by (namespace, delayedqueue, type) (rq_delayed_operator_condition{type=~"RedisWarning|ManagedRedisWarning|BadSchedule"}) == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.delayedqueue }} has the condition {{ $labels.type }}."
  - alert: RQDelayedOperatorFailing
    expr: max by (namespace, delayedqueue) (rate(rq_delayed_operator_reconcile_errors_total[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The operator keeps failing on {{ $labels.namespace }}/{{ $labels.delayedqueue }}. Its log says why.
  - alert: RQDelayedOperatorDown
    expr: absent(rq_delayed_operator_resources)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The rq-delayed operator is down, so no pool scales, not even from zero.
