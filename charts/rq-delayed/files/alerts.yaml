# Every timer of a resource reports the same figures, hence `max by`.
# The timer judges health, so an alert on rq_delayed_concern only says how long a concern may last.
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
    expr: max by (namespace, delayedqueue) (rq_delayed_concern{code="RedisRefusesWrites"})
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }} refuses writes, so no job starts.
      description: Its disk may be full, or it may be a replica. `kubectl get dq -o wide` has Redis's own words.
  - alert: RQDelayedRedisFull
    expr: max by (namespace, delayedqueue) (max_over_time(rq_delayed_concern{code="RedisFull"}[5m]))
    labels: {severity: critical}
    annotations:
      summary: The Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }} is at its maxmemory, and refuses new jobs.
      description: Give it more memory, or delete jobs and results. More workers don't help.
  - alert: RQDelayedRedisNearlyFull
    expr: max by (namespace, delayedqueue) (rq_delayed_concern{code="RedisNearlyFull"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }} uses most of its maxmemory.
      description: Give it more memory, or delete jobs and results.
  - alert: RQDelayedRedisSaveFailing
    expr: max by (namespace, delayedqueue) (rq_delayed_concern{code="RedisSaveFailing"})
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }} can't save, or can't rewrite its append-only file.
      description: Its disk may be about to fill. Its log says why.
  - alert: RQDelayedEvictionPolicy
    expr: max by (namespace, delayedqueue) (rq_delayed_concern{code="EvictionPolicy"})
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }} would drop jobs when it is full.
      description: Set its maxmemory-policy to noeviction.
  - alert: RQDelayedSuspended
    expr: max by (namespace, delayedqueue) (rq_delayed_concern{code="Suspended"})
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The workers of {{ $labels.namespace }}/{{ $labels.delayedqueue }} are suspended, so no job starts.
      description: Run `rq resume`.
  - alert: RQDelayedQueuesUnserved
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="UnservedQueue"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: No worker or timer serves the queue {{ $labels.queue }} in the Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }}.
      description: Add it to a pool, correct its name where its jobs are added, or cancel its jobs.
  - alert: RQDelayedNoWorker
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="NoWorker"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Jobs wait in the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }}, which has no worker.
      description: "`kubectl describe dq` says why."
  - alert: RQDelayedNoTimer
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="NoTimer"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No timer serves the queue {{ $labels.queue }} in the Redis of {{ $labels.namespace }}/{{ $labels.delayedqueue }}.
      description: Its delayed jobs and schedules won't start. Add it to a pool, or run `rq-delayed timer` for it.
  - alert: RQDelayedJobsOverdue
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="JobsOverdue"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Jobs in the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} are due, and its timer doesn't start them.
      description: Read that timer's log.
  - alert: RQDelayedJobsWaiting
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="JobsWaiting"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Jobs in the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} wait over 5 minutes.
      description: Add workers, or see what keeps them busy.
  - alert: RQDelayedJobsFailing
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="JobsFailing"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Jobs in the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} are failing.
      description: Read `rq-delayed errors`, mend the cause, and requeue them.
  - alert: RQDelayedWorkersCrashing
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="WorkersCrashing"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    labels: {severity: warning}
    annotations:
      summary: Processes that run the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} keep dying.
      description: "`rq-delayed info` lists how each ended, and with which job. Memory is the usual cause."
  - alert: RQDelayedJobsHandedBack
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="JobsHandedBack"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    labels: {severity: warning}
    annotations:
      summary: Jobs in the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} keep being handed back with no progress.
      description: >-
        They outlast the grace period, so each deploy or eviction starts them over. Have them call
        rq_delayed.checkpoint, set the pool's strategy.type to Handover, or raise its terminationGracePeriodSeconds.
        `rq-delayed jobs` shows each job's hand-backs.
  - alert: RQDelayedJobsAbandoned
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="JobsAbandoned"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Jobs in the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} are listed as running, but their stock RQ worker is gone.
      description: Start a worker on that queue, whose cleanup retries or fails them.
  - alert: RQDelayedJobsStranded
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="JobsStranded"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Jobs in the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} wait for a parent that was canceled or is gone.
      description: Cancel them with `rq-delayed cancel --stranded`.
  - alert: RQDelayedRulesIgnored
    expr: |
      max by (namespace, delayedqueue, queue) (
        label_replace(rq_delayed_concern{code="RulesIgnored"}, "queue", "$1", "subject", "(?s)(.*)")
      )
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Stock RQ workers serve the queue {{ $labels.queue }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }}, and ignore its pause and its limits.
      description: Replace them with `rq-delayed worker`.
  - alert: RQDelayedWorkerLost
    expr: max by (namespace, delayedqueue, subject) (rq_delayed_concern{code="WorkerLost"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The worker {{ $labels.subject }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} was lost, and no other has taken over.
      description: It was killed, froze, or can't reach Redis. Start another, which runs its jobs again.
  - alert: RQDelayedWorkerHeldUp
    expr: max by (namespace, delayedqueue, subject) (rq_delayed_concern{code="WorkerHeldUp"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The worker {{ $labels.subject }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} is held up, and takes no jobs.
      description: "`rq-delayed info` and its log say why."
  - alert: RQDelayedRunsMissed
    expr: max by (namespace, delayedqueue, subject) (rq_delayed_concern{code="RunsMissed"})
    labels: {severity: warning}
    annotations:
      summary: The schedule {{ $labels.subject }} of {{ $labels.namespace }}/{{ $labels.delayedqueue }} has missed a run.
      description: To make up for it, use `rq-delayed run`.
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
