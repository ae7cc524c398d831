"""A job that a worker can't import. Only workers that are given `new_code` have the module `shiny`."""

import sys
import time
from importlib import import_module

import pytest
import rq
from rq import Callback, Retry

from support import jobs
from support.waiting import wait_for

SHINY = """
from support.jobs import gated, note, on_success

class Order:
    pass
"""
WORKER_CLASSES = """
from rq import Worker

class Wrapping(Worker):
    def perform_job(self, job, *args, **kwargs):
        self.log.info("about to run %s", job.func_name)
        return super().perform_job(job, *args, **kwargs)
"""
WAITS = ("--wait-for-code", "10m")
TRIAL = ("--code-version", "v2", "--trial-failures", 5)


@pytest.fixture
def new_code(rig):
    (folder := rig.folder / "new").mkdir()
    (folder / "shiny.py").write_text(SHINY)
    yield "--path", folder
    sys.modules.pop("shiny", None)


@pytest.fixture
def record(rig):
    timer = rig.timer("default", http=True)
    return lambda version: timer.get("/load")[1]["versions"].get(version, {})


def misses(worker):
    return worker.log.count("can't be imported here")


@pytest.mark.parametrize("options", [(), ("--concurrency", 3), ("-w", "classes.Wrapping")])
def test_a_job_waits_uncharged_for_a_worker_that_has_its_code(rig, queue, journal, new_code, options):
    (rig.folder / "classes.py").write_text(WORKER_CLASSES)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(new_code[1])
        order = import_module("shiny").Order()
        settings = {"retry": Retry(2), "on_failure": Callback(jobs.on_failure), "ttl": 600}
        waiting = [
            queue.enqueue("shiny.note", "function", **settings),
            queue.enqueue(jobs.identity, order, **settings),
            queue.enqueue(jobs.note, "callback", on_success=Callback("shiny.on_success"), **settings),
        ]
    canceled = queue.enqueue("shiny.note", "canceled")
    own_error = queue.enqueue("importlib.import_module", "shiny")
    damaged = queue.enqueue(jobs.note, "damaged")
    rig.redis.hset(damaged.key, "data", "rubbish")

    old = rig.worker(*WAITS, *options)
    rig.wait_status("failed", own_error, damaged)
    rig.wait_status("finished", queue.enqueue(jobs.note, "behind"))
    wait_for(lambda: misses(old) >= 4)
    rig.wait_for_renewal()
    assert (misses(old), len(journal.entries("start"))) == (4, 1)
    assert [rig.redis.ttl(job.key) for job in waiting] == [-1] * 3
    canceled.cancel()

    rig.burst(*new_code, *options)
    assert [rig.redis.hmget(job.key, "status", "retries_left") for job in waiting] == [
        [b"finished", b"2"]
    ] * 3
    assert (len(journal.entries("success callback")), journal.entries("failure callback")) == (1, [])
    assert canceled.get_status() == "canceled"
    assert rig.redis.keys("rq:dq:v1:lack*") + rig.redis.keys("rq:scheduled:*") == []


@pytest.mark.parametrize("timer", [(), ("--with-timer",)])
def test_a_job_that_nobody_has_fails_with_its_real_error(rig, queue, journal, timer):
    (rig.folder / "broken.py").write_text("import not_installed")
    workers = [rig.worker(*timer, env={"RQ_DELAYED_WAIT_FOR_CODE": "2"}) for _ in range(2)]
    job = queue.enqueue("broken.run", retry=Retry(1), on_failure=Callback(jobs.on_failure))
    runs_anyway = queue.enqueue(jobs.note, "x", on_failure=Callback("broken.alert"))
    rig.wait_status("failed", job)
    rig.wait_status("finished", runs_anyway)

    job.refresh()
    assert "No module named 'not_installed'" in job.latest_result().exc_string
    assert (job.ended_at - job.created_at).total_seconds() >= 2
    assert len(journal.entries("failure callback")) == 2
    assert all(misses(worker) <= 2 for worker in workers)


@pytest.mark.newest_rq
def test_a_waiting_job_keeps_its_rate_limiters_slot(rig, queue, journal):
    limit = rq.RateLimit(key="api", concurrency=1)
    first = queue.enqueue("shiny.note", "first", rate_limit=limit)
    second = queue.enqueue(jobs.note, "second", rate_limit=limit)
    assert misses(rig.burst("--wait-for-code", 3)) == 1
    rq.rate_limit.RateLimitRegistry.from_job(first).cleanup()
    assert second.get_status() == "rate_limited"

    rig.timer("default")
    wait_for(lambda: queue.job_ids == [first.id])
    rig.burst("--wait-for-code", 3)
    assert (first.get_status(), second.get_status()) == ("failed", "finished")


def test_a_trial_that_can_import_nothing_stops_and_is_charged_once_another_can(
    rig, queue, journal, new_code, record
):
    backlog = queue.enqueue_many([queue.prepare_data("shiny.gated", [str(number)]) for number in range(40)])
    bad = rig.worker(*TRIAL, "--concurrency", 3)
    wait_for(lambda: record("v2").get("missing") == 5 and misses(bad) >= 5)
    rig.wait_for_renewal()
    assert (misses(bad), queue.count, record("v2")["failed"]) == (5, 35, 0)

    good = rig.worker("--code-version", "v1", "--concurrency", 5, *new_code)
    wait_for(lambda: record("v2")["failed"] == 5)  # while those jobs still run
    journal.open()
    rig.wait_status("finished", *backlog)
    good.stop()
    queue.enqueue("shiny.note", "no probe")
    rig.wait_for_renewal()
    rig.wait_for_renewal()
    assert queue.count == 1
    found = record("v2")
    assert (found["failed"], found["unimportable"], found["missing"], misses(bad)) == (5, 5, 0, 5)
    assert "shiny" in found["error"]


def test_jobs_that_no_version_has_do_not_block_a_trial(rig, queue, record):
    for number in range(12):
        queue.enqueue("shiny.note", str(number))
    rig.worker(*TRIAL)
    wait_for(lambda: record("v2").get("missing") == 5)
    rig.worker("--code-version", "v1", *WAITS)
    wait_for(lambda: queue.scheduled_job_registry.count == 12 and not record("v2")["missing"])
    wait_for(lambda: queue.enqueue(jobs.note, "fine") and record("v2")["finished"], interval=0.2)
    assert record("v2")["failed"] == 0


def test_a_job_that_only_a_trial_tries_fails_after_five_minutes(rig, queue):
    lacking = [queue.enqueue("shiny.note", str(number)) for number in range(5)]
    fine = queue.enqueue(jobs.note, "fine")
    assert misses(rig.burst(*TRIAL)) == 5
    assert fine.get_status() == "queued"

    later = f"from rq_delayed.store import scripts\nscripts.test_clock = ({int(time.time()) + 302}, 0)"
    (rig.folder / "later.py").write_text(later)
    rig.burst(*TRIAL, "--preload", "later")
    assert all("shiny" in job.latest_result().exc_string for job in lacking)
    assert fine.get_status() == "finished"


def test_a_job_waits_for_its_code_no_longer_than_its_ttl(rig, queue):
    rig.timer("default")
    rig.worker(*WAITS)
    job = queue.enqueue("shiny.note", "a", ttl=3)
    rig.wait_status("failed", job, timeout=20)
    assert "shiny" in job.latest_result().exc_string
