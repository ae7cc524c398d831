"""What the console and `info` say where there is no concern, or no timer to see one."""

import json
import signal
from datetime import UTC, datetime, timedelta

import pytest
from rq import Worker
from rq.command import send_stop_job_command
from rq.utils import utcformat

from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.overview import read_overview
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.load.history import HistoryRound, read_history
from rq_delayed.store.session import Session
from support import jobs
from support.timers import metrics, settle
from support.waiting import wait_for

pytestmark = pytest.mark.slow


def codes(rig):
    verdict = read_overview(Inspector(Session(rig.redis, Trouble())), page=slice(1)).verdict
    return [(each.code, each.subject) for each in verdict.concerns]


def heading(visitor, path):
    return visitor.open(path).page.locator(".verdict h2").inner_text()


def test_the_only_worker_is_killed_with_its_timer_and_is_remembered_once_another_takes_over(
    rig, queue, visitor
):
    job = queue.enqueue(jobs.gated, "held")
    worker = rig.worker("--with-timer", env={"RQ_DELAYED_POD": "pod-1"})
    rig.journal.wait("start")
    worker.kill()
    visitor.sees("Needs attention", "A worker on 'pod-1' was lost", job.id)
    info = rig.command("info")
    assert (info.exit_code(), "WorkerLost" in info.log, job.id in info.log) == (0, True, True)
    visitor.follow("See the worker").sees("crashed", job.id, "runs again once a worker or timer starts")

    rig.journal.open()
    rig.worker("--with-timer", env={"RQ_DELAYED_POD": "pod-2"})
    queue.result(job, 60)
    visitor.sees("crashed", "stopped renewing its lease", "went back to its queue").audit()
    visitor.open("/workers").sees("pod-2", "pod-1", job.id)
    assert heading(visitor, "/") == "Healthy"


def test_healthy_needs_something_to_judge_and_a_queues_page_says_why_it_is_not(rig, queue, visitor):
    rig.redis.sadd("rq:queues", "rq:queue:default", "rq:queue:forgotten")
    assert (heading(visitor, "/"), rig.command("info", "--check").exit_code()) == ("Nothing is running", 4)

    rig.worker("default", "--with-timer")
    queue.pause()
    queue.enqueue(jobs.note)
    pages = ("/", "/queue?queue=default", "/queue?queue=forgotten")
    assert [heading(visitor, path) for path in pages] == ["Healthy", "Paused", "Not served"]
    rig.redis.set("rq:suspended", 1)
    visitor.open(pages[1]).sees("Needs attention", "No job starts: paused by hand")
    rig.redis.delete("rq:suspended")
    statuses = [rig.command("info", "--check", *names) for names in ([], ["default"], ["default", "defualt"])]
    assert [each.exit_code() for each in statuses] == [0, 0, 4]
    assert "no worker or timer serves 'defualt'" in statuses[2].log
    visitor.open("/queue?queue=defualt").sees("There is no such queue", "Did you mean default?").audit()
    assert "404" in visitor.complaints.pop()


def test_a_job_that_is_stopped_by_hand_is_no_concern(rig, queue):
    timer = rig.timer("default", http=True)
    rig.worker()
    job = queue.enqueue(jobs.gated, "stopped")
    rig.journal.wait("start")
    send_stop_job_command(rig.redis, job.id)
    rig.wait_status("stopped", job)
    assert (codes(rig), timer.get("/load")[1]["queues"]["default"]["failed"]) == ([], 0)


def test_a_pool_at_zero_has_time_to_start_a_pod(rig, queue):
    rig.timer("default", env={"RQ_DELAYED_RESOURCE": "prod/shop"})
    wait_for(lambda: rig.redis.exists("rq:dq:v1:scaled-queues", "rq:scheduler-lock:default") == 2)
    job = queue.enqueue(jobs.note)
    assert codes(rig) == []
    rig.redis.hset(job.key, "enqueued_at", "2020-01-01T00:00:00.000000Z")
    assert codes(rig) == [("NoWorker", "default")]
    queue.enqueue(jobs.note, at_front=True)
    rig.redis.lpush(queue.key, "expired")
    assert codes(rig) == [("NoWorker", "default")]


def test_a_rate_that_is_in_use_explains_a_long_wait_also_between_two_starts(stage, rig):
    stage.queue.limit(rate="1/s")
    for job in stage.queue.enqueue_many([stage.queue.prepare_data(jobs.note)] * 3):
        rig.redis.hset(job.key, "enqueued_at", "2020-01-01T00:00:00.000000Z")
    Worker(["default"], connection=rig.redis).register_birth()
    assert len(stage.claim()) == 1
    stage.wait(2)
    assert ("JobsWaiting", "default") not in codes(rig)
    stage.wait(400)
    assert ("JobsWaiting", "default") in codes(rig)


def test_stock_failures_are_seen_behind_an_old_one_that_is_kept_longer(rig):
    stock = rig.stock_queue()
    old = stock.enqueue(jobs.fail, "old")
    stock.enqueue_many([stock.prepare_data(jobs.fail, ["new"], failure_ttl=86400)] * 3)
    rig.stock("worker", "-w", "rq.SimpleWorker")
    wait_for(lambda: stock.failed_job_registry.count == 4)
    rig.redis.hset(old.key, "ended_at", "2020-01-01T00:00:00.000000Z")
    assert codes(rig) == [("JobsFailing", "default")]


def test_stock_failures_are_seen_though_they_have_no_end_time(rig):
    """As when RQ's cleanup fails the job of a worker that was killed."""
    stock = rig.stock_queue()
    job = stock.enqueue(jobs.note)
    stock.remove(job)
    with rig.redis.pipeline() as pipeline:
        job.prepare_for_execution("killed", pipeline)
        pipeline.zadd(stock.started_job_registry.key, {f"{job.id}:attempt": 1})
        pipeline.execute()
    stock.started_job_registry.cleanup()
    assert (job.get_status(), rig.redis.hget(job.key, "ended_at")) == ("failed", b"")
    assert codes(rig) == [("JobsFailing", "default")]


def test_stranded_jobs_are_seen_behind_many_that_rightly_wait(rig, queue):
    parent, canceled = (queue.enqueue_in(timedelta(days=1), jobs.note) for _ in range(2))
    for number in range(1200):
        queue.enqueue(jobs.note, depends_on=parent if number < 1100 else canceled, job_id=f"job-{number:04}")
    queue.cancel(canceled)
    assert ("JobsStranded", "default") in codes(rig)


def test_a_queue_that_is_used_again_does_not_bring_its_old_failures_back(rig, queue):
    history = HistoryRound(Session(rig.redis, Trouble()))
    history.step(but=[])
    queue.enqueue_many([queue.prepare_data(jobs.fail, ["x"], failure_ttl=0)] * 20)
    rig.burst("--concurrency", 8)
    history.step(but=[])
    assert codes(rig) == [("JobsFailing", "default")]
    rig.redis.delete(*rig.redis.keys("rq:dq:v1:history*"))  # as when they expire
    history.step(but=[])
    assert codes(rig) == []


def test_a_verdict_that_fails_leaves_the_load_served_and_health_unknown(rig):
    rig.redis.zadd("rq:dq:v1:deaths", {"no JSON": rig.redis.time()[0]})
    timer = rig.timer("default", http=True)
    status, load = timer.get("/load")
    assert (status, load["concerns"], ("healthy",) in metrics(timer)) == (200, None, False)


def test_a_redis_that_refuses_writes_is_a_concern(rig):
    rig.redis.config_set("min-replicas-to-write", 1)
    assert codes(rig) == [("RedisRefusesWrites", "")]


def test_a_scheduler_that_holds_the_lock_and_queues_nothing_is_a_concern(rig, queue):
    rig.redis.set("rq:scheduler-lock:default", "4711")
    queue.enqueue_in(timedelta(minutes=-2), jobs.note)
    assert codes(rig) == [("JobsOverdue", "default")]


def test_the_charts_count_a_queue_that_no_timer_names(rig, visitor):
    def history():
        return read_history(rig.redis, ["other"], rig.redis.time()[0], 5)["other"]

    rig.redis.sadd("rq:queues", "rq:queue:seen")
    timer = rig.timer("default")
    wait_for(lambda: rig.redis.exists("rq:dq:v1:history-read:seen"))
    timer.signal(signal.SIGSTOP)
    other = rig.stock_queue("other")
    other.enqueue_many([other.prepare_data(jobs.fail if n < 30 else jobs.identity, ["x"]) for n in range(40)])
    rig.burst("other", "--concurrency", 8)
    other.enqueue_many([other.prepare_data(jobs.note)] * 500)
    visitor.open("/").sees("500 at most")
    timer.signal(signal.SIGCONT)
    wait_for(
        lambda: (sum(history().failed), sum(history().finished), max(history().waiting)) == (30, 10, 500)
    )


def test_the_verdict_covers_5000_queues_in_bounded_steps_and_no_kind_crowds_out_another(rig, queue, visitor):
    names = [f"q{number:04}" for number in range(5000)]
    rig.redis.sadd("rq:queues", *(f"rq:queue:{name}" for name in names))
    rig.redis.rpush("rq:queue:q4999", "id")
    rig.redis.config_resetstat()
    assert codes(rig) == [("UnservedQueue", "q4999")]
    assert rig.redis.info("stats")["total_commands_processed"] < len(names)

    with rig.redis.pipeline() as writes:
        for name in names:
            writes.rpush(f"rq:queue:{name}", "id")
        writes.zadd("rq:wip:q4000", {"job:execution": 1}).execute()
    timer = rig.timer("default", http=True)
    settle(rig)
    assert {each["code"] for each in timer.get("/load")[1]["concerns"]} == {"UnservedQueue", "JobsAbandoned"}
    visitor.open("/").sees("listed as running").follow("See the first 201 concerns").sees("q0049").audit()


def test_a_key_of_the_wrong_type_spoils_no_verdict(rig, queue):
    queue.enqueue(jobs.note)
    for name in ("deaths", "failing", "missed-runs", "scaled-queues"):
        rig.redis.set(f"rq:dq:v1:{name}", "wrong")
    info = rig.command("info", "--json")
    assert (info.exit_code(), json.loads(info.log.splitlines()[-1])["unserved"]) == (0, ["default"])


def test_a_killed_stock_workers_record_and_a_rate_hide_no_missing_worker(rig, queue):
    rig.redis.set("rq:scheduler-lock:default", "4711")
    (killed := Worker(["default"], connection=rig.redis)).register_birth()
    killed.set_state("idle")
    job = queue.enqueue(jobs.note)
    assert codes(rig) == []
    rig.redis.hset(job.key, "enqueued_at", utcformat(datetime.now(UTC) - timedelta(seconds=20)))
    assert codes(rig) == [("NoWorker", "default")]

    killed.register_death()
    queue.limit(rate="1/h")
    queue.enqueue(jobs.current_id, at_front=True)
    rig.burst()
    assert codes(rig) == [("NoWorker", "default")]
