# For `promtool test rules`. Each case lists every alert that fires.
rule_files: [../../charts/rq-delayed/files/alerts.yaml]
tests:
- name: a resource with passing troubles is quiet, also when one timer of two can't reach Redis
  interval: 1m
  input_series:
  - &operator {series: rq_delayed_operator_resources, values: 1x40}
  - {series: 'rq_delayed_redis_up{delayedqueue="shop", pod="a"}', values: 1x10 0 1x30}
  - {series: 'rq_delayed_redis_up{delayedqueue="shop", pod="b"}', values: 0x40}
  - {series: 'rq_delayed_operator_condition{delayedqueue="shop", type="Ready"}', values: 0x5 1x35}
  - {series: 'rq_delayed_operator_condition{delayedqueue="shop", type="LoadAvailable"}', values: 1x40}
  - {series: 'rq_delayed_operator_reconcile_errors_total{delayedqueue="shop"}', values: 0x10 9x30}
  - {series: 'rq_delayed_concern{delayedqueue="shop", code="JobsWaiting", subject="low"}', values: _x10 1x1 stale}
  - {series: 'rq_delayed_concern{delayedqueue="shop", code="NoWorker", subject="low"}', values: _x10 1x1 stale}
  - {series: 'rq_delayed_concern{delayedqueue="shop", code="WorkerLost", subject="pod-1"}', values: _x10 1x1 stale}
  - {series: 'rq_delayed_concern{delayedqueue="shop", code="RedisNearlyFull", subject=""}', values: _x10 1x1 stale}
  promql_expr_test:
  - {expr: 'max_over_time(ALERTS{alertstate="firing"}[40m])', eval_time: 40m, exp_samples: []}

- name: each lasting trouble fires its alert once, however many timers report it
  interval: 1m
  input_series:
  - *operator
  - {series: 'rq_delayed_redis_up{delayedqueue="a", pod="1"}', values: 0x40}
  - {series: 'rq_delayed_redis_up{delayedqueue="a", pod="2"}', values: 0x40}
  - {series: 'rq_delayed_operator_condition{delayedqueue="e", type="Ready"}', values: 0x40}
  - {series: 'rq_delayed_operator_condition{delayedqueue="f", type="BadSchedule"}', values: 1x40}
  - {series: 'rq_delayed_operator_reconcile_errors_total{delayedqueue="g"}', values: 0+4x40}
  - {series: 'rq_delayed_concern{delayedqueue="h", code="RedisFull"}', values: _x35 1 stale 1 stale}
  promql_expr_test:
  - expr: &firing count by (alertname, delayedqueue) (ALERTS{alertstate="firing"})
    eval_time: 40m
    exp_samples:
    - {labels: '{alertname="RQDelayedRedisDown", delayedqueue="a"}', value: 1}
    - {labels: '{alertname="RQDelayedNotReady", delayedqueue="e"}', value: 1}
    - {labels: '{alertname="RQDelayedMisconfigured", delayedqueue="f"}', value: 1}
    - {labels: '{alertname="RQDelayedOperatorFailing", delayedqueue="g"}', value: 1}
    - {labels: '{alertname="RQDelayedRedisFull", delayedqueue="h"}', value: 1}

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
