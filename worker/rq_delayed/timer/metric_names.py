"""The timer's metrics: what each is called and means. metrics.py gives them their values."""

from rq_delayed_protocol.metrics import Declaration

PREFIX = "rq_delayed_"
METRICS = {
    "redis_up": Declaration(
        "gauge", [], "1 if the timer could read Redis. If it is 0, all other metrics are absent."
    ),
    "redis_writable": Declaration(
        "gauge", [], "0 if Redis refuses writes for any other reason than its `maxmemory`."
    ),
    "redis_full": Declaration("gauge", [], "1 if Redis has lately refused a write for lack of memory."),
    "redis_save_failing": Declaration(
        "gauge", [], "1 if Redis's last snapshot, or the last rewrite of its append-only file, has failed."
    ),
    "redis_memory_used_bytes": Declaration(
        "gauge", [], "The memory that counts towards Redis's `maxmemory`, or 0 if `INFO` doesn't tell."
    ),
    "redis_memory_limit_bytes": Declaration(
        "gauge", [], "Redis's `maxmemory`, or 0 if it has none or `INFO` doesn't tell."
    ),
    "healthy": Declaration("gauge", [], "1 if the health check finds no problem on this Redis."),
    "concern": Declaration(
        "gauge", ["code", "kind", "subject"], "1 for each problem that the health check finds, up to 100."
    ),
    "jobs": Declaration("gauge", ["queue", "state"], "Jobs that are `scheduled`, `waiting` or `running`."),
    "oldest_wait_seconds": Declaration("gauge", ["queue"], "How long the first job in the queue has waited."),
    "failed_registry_jobs": Declaration("gauge", ["queue"], "Failed jobs that have not expired."),
    "jobs_rate_limited": Declaration(
        "gauge",
        ["queue"],
        "Jobs that wait in RQ's own `RateLimit`. They don't count as `waiting`, and start no pod.",
    ),
    "job_lateness_seconds": Declaration(
        "histogram",
        ["queue"],
        "The time from when a job was due or enqueued until a worker took it. Due times before 1970 are "
        "left out.",
    ),
    "job_duration_seconds": Declaration(
        "histogram", ["queue"], "The time from when a worker took a job until its outcome was recorded."
    ),
    "jobs_finished": Declaration("counter", ["queue"], "Attempts that succeeded."),
    "jobs_failed": Declaration(
        "counter",
        ["queue"],
        "Attempts that failed, including those that will be retried. A job that is stopped by a command "
        "doesn't count.",
    ),
    "jobs_snoozed": Declaration("counter", ["queue"], "Attempts that raised `Snooze`."),
    "jobs_handed_back": Declaration(
        "counter",
        ["queue"],
        "Jobs that a worker put back on their queue, because it was shutting down or had not started them.",
    ),
    "jobs_handed_back_repeatedly": Declaration(
        "gauge",
        ["queue"],
        "Unfinished jobs that were put back three times or more with no new checkpoint. The timer's `/load` "
        "lists the worst 20 under `handedBack`.",
    ),
    "jobs_recovered": Declaration("counter", ["queue"], "Jobs that went back to their queue after a crash."),
    "jobs_missing": Declaration(
        "counter",
        ["queue"],
        "Jobs that had expired or been deleted by the time they were due or a worker took them.",
    ),
    "jobs_unkept": Declaration(
        "counter", ["queue"], "Jobs whose result or traceback was not stored, because Redis was full."
    ),
    "worker_slots": Declaration("gauge", ["pool"], "How many jobs the live workers can run at once."),
    "unserved_queues": Declaration(
        "gauge", [], "Queues that hold jobs, but that no timer or worker serves, up to 50."
    ),
    "unserved_jobs": Declaration(
        "gauge", ["queue", "state"], "The `scheduled` and `waiting` jobs of queues that nothing serves."
    ),
    "jobs_held": Declaration(
        "gauge",
        ["queue", "reason"],
        "Waiting jobs that may not start, by reason: `paused`, `snoozed`, `concurrency`, `rate` or `keys`. "
        "Only queues with a pause, a limit or keyed jobs have it.",
    ),
    "queue_held": Declaration(
        "gauge",
        ["queue"],
        "1 if a pause, a snooze or a limit keeps the queue's jobs from starting now. Under a rate limit it "
        "switches on and off, so average it.",
    ),
    "queue_paused": Declaration(
        "gauge", ["queue"], "1 if the queue is paused, by the resource or by a command."
    ),
    "queue_keys": Declaration(
        "gauge", ["queue"], "The keys, as given by `with_key`, that have jobs waiting."
    ),
    "queue_rate_limit": Declaration(
        "gauge", ["queue"], "How many jobs may start each second. It is absent if there is no limit."
    ),
    "queue_concurrency_limit": Declaration(
        "gauge", ["queue"], "How many jobs may run at once. It is absent if there is no limit."
    ),
    "queue_key_rate_limit": Declaration(
        "gauge",
        ["queue"],
        "How many jobs of each key may start each second. It is absent if there is no limit.",
    ),
    "queue_key_concurrency_limit": Declaration(
        "gauge", ["queue"], "How many jobs of each key may run at once. It is absent if there is no limit."
    ),
    "schedule_last_run_timestamp_seconds": Declaration(
        "gauge",
        ["schedule"],
        "The due time of the latest run, for each schedule of the resource or the schedule file.",
    ),
    "schedule_skipped": Declaration(
        "counter",
        ["schedule"],
        "Runs of such a schedule that were skipped, because the previous run had not ended.",
    ),
    "schedule_missed": Declaration(
        "counter", ["schedule"], "Due times of such a schedule that had no run, as when no timer was running."
    ),
    "stored_schedules": Declaration(
        "gauge",
        ["queue"],
        "Schedules that the app has stored with `set_schedule`. They have no metrics of their own.",
    ),
    "runs_skipped": Declaration(
        "counter", ["queue"], "Skipped runs of all the queue's schedules, including the stored ones."
    ),
    "runs_missed": Declaration(
        "counter",
        ["queue"],
        "Due times that had no run, of all the queue's schedules, including the stored ones.",
    ),
}
