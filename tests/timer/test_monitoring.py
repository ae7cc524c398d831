import json
import os
import signal
import socket
from datetime import timedelta

import pytest
from rq.scheduler import RQScheduler

from rq_delayed_protocol.rules import RULES_VARIABLE
from support import jobs
from support.servers import free_port
from support.timers import metrics
from support.waiting import wait_for


def test_a_timer_reports_what_became_of_jobs_with_no_worker_alive(rig, queue, journal):
    timer = rig.timer("default", 'odd "name"\\', http=True)
    late = queue.enqueue_in(timedelta(seconds=-400), jobs.note, "late")
    rig.wait_status("queued", late)
    queue.enqueue(jobs.fail, "failed")
    queue.enqueue(jobs.gated, "slow")
    queue.enqueue_in(timedelta(hours=1), jobs.note)
    worker = rig.worker()
    (first,) = journal.wait("start", "slow")
    assert metrics(timer)["worker_slots", ""] == 1
    os.kill(first.pid, signal.SIGKILL)
    journal.wait("start", "slow", count=2)
    worker.interrupt()
    rig.redis.zadd(queue.failed_job_registry.key, {"expired": 1})

    seen = metrics(timer)

    assert [seen["jobs", "default", state] for state in ("scheduled", "waiting", "running")] == [1, 1, 0]
    for outcome in ("finished", "failed", "handed_back", "recovered"):
        assert seen[f"jobs_{outcome}_total", "default"] == 1
    assert seen["failed_registry_jobs", "default"] == 1
    crash = timer.get("/load")[1]["queues"]["default"]["lastCrash"]
    assert "its process was killed by SIGKILL" in crash
    assert seen["oldest_wait_seconds", "default"] > 0
    assert (seen[("redis_up",)], seen["jobs_failed_total", 'odd "name"\\']) == (1, 0)


def test_a_timer_reports_a_queues_limits_and_what_holds_its_jobs(rig, queue):
    rules = [{"name": "default", "paused": True, "rate": "30/m", "perKey": {"rate": "6/m", "concurrency": 2}}]
    timer = rig.timer("default", "free", http=True, env={RULES_VARIABLE: json.dumps(rules)})
    for _ in range(3):
        queue.enqueue(jobs.note)
    wait_for(lambda: metrics(timer)["queue_paused", "default"])

    seen = metrics(timer)

    assert [seen["jobs_held", "default", reason] for reason in ("paused", "rate")] == [3, 0]
    assert [seen["queue_held", name] for name in ("default", "free")] == [1, 0]
    limits = {name: value for (name, *_), value in seen.items() if name.endswith("_limit")}
    assert limits == {"queue_rate_limit": 0.5, "queue_key_rate_limit": 0.1, "queue_key_concurrency_limit": 2}


def test_lateness_counts_from_the_due_time_and_each_job_once(rig, queue):
    queue.enqueue_in(timedelta(seconds=-400), jobs.note, "late")
    queue.enqueue(jobs.note, "dependent", depends_on=queue.enqueue(jobs.note, "prompt"))
    queue.enqueue(jobs.fail, "failed")
    rig.burst("--with-timer")

    seen = metrics(rig.timer("default", http=True))

    assert [seen["job_lateness_seconds_bucket", bound, "default"] for bound in ("300", "1800")] == [3, 4]
    assert seen["job_lateness_seconds_sum", "default"] > 400
    assert seen["job_duration_seconds_count", "default"] == 4


def test_without_redis_a_scrape_succeeds_and_says_so(rig):
    timer = rig.timer("--url", f"redis://127.0.0.1:{free_port()}", http=True)
    assert metrics(timer) == {("redis_up",): 0}


def test_json_logs_give_the_jobs_id_and_never_its_arguments(rig, queue):
    good, bad = queue.enqueue(jobs.identity, "s3cret"), queue.enqueue(jobs.current_id, token="s3cret")
    worker = rig.burst(env={"RQ_DELAYED_LOG_JSON": "true"})

    lines = [json.loads(line) for line in worker.log.splitlines()]

    for job, levels in ((good, ["INFO", "INFO"]), (bad, ["INFO", "ERROR", "INFO"])):
        about = [line for line in lines if job.id in line["message"]]
        assert [(line["job_id"], line["level"]) for line in about] == [(job.id, level) for level in levels]
    assert "s3cret" not in worker.log


@pytest.mark.newest_rq
def test_dashboards_see_a_scheduler_for_as_long_as_a_timer_runs(rig, queue):
    first, second = rig.timer("default"), rig.timer("default")
    wait_for(lambda: queue.scheduler_pid in (first.pid, second.pid))
    assert rig.stock_queue("unserved").scheduler_pid is None
    assert RQScheduler.fetch("rq-delayed", rig.redis).hostname == socket.gethostname()
    first.stop()
    wait_for(lambda: queue.scheduler_pid == second.pid)
    second.stop()
    assert queue.scheduler_pid is None
