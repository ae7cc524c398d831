"""What the console and `info` say where there is no concern, or no timer to see one."""

import json
import signal
from datetime import timedelta

import pytest
from rq.command import send_stop_job_command

from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.overview import read_overview
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.load.history import read_history
from rq_delayed.store.session import Session
from support import jobs
from support.timers import settle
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
