# For `promtool test rules`. Each case lists every alert that fires.
rule_files: [../../charts/rq-delayed/files/alerts.yaml]
tests:
- name: a resource with passing troubles is quiet, also when one timer of two can't reach Redis
  interval: 1m
  input_series:
  - &operator {series: rq_delayed_operator_resources, values: 1x40}
  - {series: 'rq_delayed_redis_up{delayedqueue="shop", pod="a"}', values: 1x10 0 1x30}
  - {series: 'rq_delayed_redis_up{delayedqueue="shop", pod="b"}', values: 0x40}
  - {series: 'rq_delayed_oldest_wait_seconds{delayedqueue="shop", queue="low"}', values: 200x10 400x2 0x30}
  - {series: 'rq_delayed_jobs_finished_total{delayedqueue="shop", queue="low"}', values: 0+100x40}
  - {series: 'rq_delayed_jobs_failed_total{delayedqueue="shop", queue="low"}', values: 0+5x40}
  - {series: 'rq_delayed_jobs_finished_total{delayedqueue="shop", queue="idle"}', values: 7x40}
  - {series: 'rq_delayed_jobs_failed_total{delayedqueue="shop", queue="idle"}', values: 7x40}
  - {series: 'rq_delayed_jobs_recovered_total{delayedqueue="shop", queue="low"}', values: 0x10 200x30}
  - {series: 'rq_delayed_jobs_handed_back_total{delayedqueue="shop", queue="low"}', values: 0+9x40}
  - {series: 'rq_delayed_jobs_handed_back_repeatedly{delayedqueue="shop", queue="low"}', values: 0x40}
  - {series: 'rq_delayed_operator_condition{delayedqueue="shop", type="Ready"}', values: 0x5 1x35}
  - {series: 'rq_delayed_operator_condition{delayedqueue="shop", type="LoadAvailable"}', values: 1x40}
  - {series: 'rq_delayed_operator_reconcile_errors_total{delayedqueue="shop"}', values: 0x10 9x30}
  - {series: 'rq_delayed_redis_writable{delayedqueue="shop"}', values: 1x10 0 1x30}
  - {series: 'rq_delayed_redis_full{delayedqueue="shop"}', values: 0x40}
  - {series: 'rq_delayed_redis_memory_used_bytes{delayedqueue="shop"}', values: 70x10 90x2 70x30}
  - {series: 'rq_delayed_redis_memory_limit_bytes{delayedqueue="shop"}', values: 100x40}
  - {series: 'rq_delayed_redis_memory_used_bytes{delayedqueue="unlimited"}', values: 70x40}
  - {series: 'rq_delayed_redis_memory_limit_bytes{delayedqueue="unlimited"}', values: 0x40}
  - {series: 'rq_delayed_unserved_queues{delayedqueue="shop"}', values: 0x10 1x5 0x25}
  promql_expr_test:
  - {expr: 'max_over_time(ALERTS{alertstate="firing"}[40m])', eval_time: 40m, exp_samples: []}

- name: each lasting trouble fires its alert once, however many timers report it
  interval: 1m
  input_series:
  - *operator
  - {series: 'rq_delayed_redis_up{delayedqueue="a", pod="1"}', values: 0x40}
  - {series: 'rq_delayed_redis_up{delayedqueue="a", pod="2"}', values: 0x40}
  - {series: 'rq_delayed_oldest_wait_seconds{delayedqueue="b", queue="low"}', values: 0+60x40}
  - {series: 'rq_delayed_jobs_finished_total{delayedqueue="c", queue="low"}', values: 0+100x40}
  - {series: 'rq_delayed_jobs_failed_total{delayedqueue="c", queue="low"}', values: 0+20x40}
  - {series: 'rq_delayed_jobs_recovered_total{delayedqueue="d", queue="low"}', values: 0x15 1x5 2x5 3x15}
  - {series: 'rq_delayed_operator_condition{delayedqueue="e", type="Ready"}', values: 0x40}
  - {series: 'rq_delayed_operator_condition{delayedqueue="f", type="BadSchedule"}', values: 1x40}
  - {series: 'rq_delayed_operator_reconcile_errors_total{delayedqueue="g"}', values: 0+4x40}
  - {series: 'rq_delayed_jobs_handed_back_repeatedly{delayedqueue="h", queue="low"}', values: 0x30 1x10}
  - {series: 'rq_delayed_redis_writable{delayedqueue="i"}', values: 1x30 0x10}
  - {series: 'rq_delayed_redis_full{delayedqueue="j"}', values: 0x35 1 0 1 0 0}
  - {series: 'rq_delayed_redis_memory_used_bytes{delayedqueue="k"}', values: 50+1x40}
  - {series: 'rq_delayed_redis_memory_limit_bytes{delayedqueue="k"}', values: 100x40}
  - {series: 'rq_delayed_unserved_queues{delayedqueue="l"}', values: 0x20 2x20}
  - {series: 'rq_delayed_redis_save_failing{delayedqueue="m"}', values: 0x30 1x10}
  promql_expr_test:
  - expr: &firing count by (alertname, delayedqueue) (ALERTS{alertstate="firing"})
    eval_time: 40m
    exp_samples:
    - {labels: '{alertname="RQDelayedRedisDown", delayedqueue="a"}', value: 1}
    - {labels: '{alertname="RQDelayedJobsWaiting", delayedqueue="b"}', value: 1}
    - {labels: '{alertname="RQDelayedJobsFailing", delayedqueue="c"}', value: 1}
    - {labels: '{alertname="RQDelayedWorkersCrashing", delayedqueue="d"}', value: 1}
    - {labels: '{alertname="RQDelayedNotReady", delayedqueue="e"}', value: 1}
    - {labels: '{alertname="RQDelayedMisconfigured", delayedqueue="f"}', value: 1}
    - {labels: '{alertname="RQDelayedOperatorFailing", delayedqueue="g"}', value: 1}
    - {labels: '{alertname="RQDelayedJobsHandedBack", delayedqueue="h"}', value: 1}
    - {labels: '{alertname="RQDelayedRedisRefusesWrites", delayedqueue="i"}', value: 1}
    - {labels: '{alertname="RQDelayedRedisFull", delayedqueue="j"}', value: 1}
    - {labels: '{alertname="RQDelayedRedisNearlyFull", delayedqueue="k"}', value: 1}
    - {labels: '{alertname="RQDelayedQueuesUnserved", delayedqueue="l"}', value: 1}
    - {labels: '{alertname="RQDelayedRedisSaveFailing", delayedqueue="m"}', value: 1}

- name: a queue that is held on purpose is quiet, and one that lacks workers under its rate is not
  interval: 1m
  input_series:
  - *operator
  - {series: 'rq_delayed_oldest_wait_seconds{delayedqueue="paused", queue="q"}', values: 0+60x20}
  - {series: 'rq_delayed_queue_held{delayedqueue="paused", queue="q"}', values: 1x20}
  - {series: 'rq_delayed_oldest_wait_seconds{delayedqueue="at-its-rate", queue="q"}', values: 0+60x20}
  - {series: 'rq_delayed_queue_held{delayedqueue="at-its-rate", queue="q"}', values: 1x6 0 1x5 0 1x4 0}
  - {series: 'rq_delayed_oldest_wait_seconds{delayedqueue="just-resumed", queue="q"}', values: 0+60x17 0x2}
  - {series: 'rq_delayed_queue_held{delayedqueue="just-resumed", queue="q"}', values: 1x14 0x5}
  - {series: 'rq_delayed_oldest_wait_seconds{delayedqueue="half-its-rate", queue="q"}', values: 0+60x20}
  - series: 'rq_delayed_queue_held{delayedqueue="half-its-rate", queue="q"}'
    values: 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1
  - {series: 'rq_delayed_oldest_wait_seconds{delayedqueue="paused", queue="other"}', values: 0+60x20}
  - {series: 'rq_delayed_queue_held{delayedqueue="paused", queue="other"}', values: 0x20}
  promql_expr_test:
  - expr: count by (alertname, delayedqueue, queue) (max_over_time(ALERTS{alertstate="firing"}[20m]))
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="RQDelayedJobsWaiting", delayedqueue="half-its-rate", queue="q"}', value: 1}
    - {labels: '{alertname="RQDelayedJobsWaiting", delayedqueue="paused", queue="other"}', value: 1}

- name: the operator's restart is quiet, and its absence is not
  interval: 1m
  input_series:
  - {series: rq_delayed_operator_resources, values: 1x5 stale _x2 1x10 stale}
  promql_expr_test:
  - {expr: 'max_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}
  - expr: *firing
    eval_time: 30m
    exp_samples:
    - {labels: '{alertname="RQDelayedOperatorDown"}', value: 1}
