import os
import signal
import time
from contextlib import closing
from datetime import timedelta

import pytest
from rq import Callback, Retry

from support import jobs
from support.kinds import LASTING
from support.proxy import Cut, Proxy
from support.rig import Rig
from support.waiting import wait_for

SOON = timedelta(milliseconds=50)
# One outcome that nobody waits for, and two that a job's thread does.
OUTCOMES = pytest.mark.parametrize(
    ("function", "options", "status"),
    [
        (jobs.gated, {}, "finished"),
        (jobs.gated, {"on_success": Callback(jobs.on_success)}, "finished"),
        (jobs.gated_failure, {"retry": Retry(3, 3600)}, "scheduled"),
    ],
    ids=["plain", "callback", "retry"],
)


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path, "appendonly yes", "appendfsync always")) as rig:
        yield rig


def assert_recorded_once(rig, job, status):
    rig.wait_status(status, job)
    job.refresh()
    assert len(rig.journal.entries("start", "a")) == 1
    assert len(rig.journal.entries("success callback")) == bool(job.success_callback)
    assert (len(job.results()), job.retries_left) == ((1, None) if status == "finished" else (0, 2))


def assert_carries_on(rig, *processes):
    rig.wait_status("finished", rig.queue.enqueue_in(SOON, jobs.note, "afterwards"))
    for process in processes:
        process.wait_for_log("Redis is back")
        assert process.log.count("Redis is unavailable") == 1
        assert process.alive


@OUTCOMES
def test_an_outcome_waits_out_a_restart_of_redis(rig, queue, journal, function, options, status):
    timer, worker = rig.timer(), rig.worker("--processes", 2)
    job = queue.enqueue(function, "a", **options)
    journal.wait("start")

    rig.server.kill()
    journal.open()
    journal.wait("finally")
    for process in (timer, worker):
        process.wait_for_log("Redis is unavailable")
    rig.server.start()

    assert_recorded_once(rig, job, status)
    assert_carries_on(rig, timer, worker)


@pytest.mark.slow
def test_an_outage_longer_than_a_lease_reruns_nothing(rig, queue, journal):
    rig.timer()
    worker = rig.worker(http=True)
    job = queue.enqueue(jobs.gated, "a")
    journal.wait("start")
    rig.outlast_a_lease()  # so that the timer is past the pause that it makes at its start

    rig.server.kill()
    time.sleep(12)  # the outage
    assert worker.get("/healthz")[0] == worker.get("/readyz")[0] == 200
    worker.signal(signal.SIGSTOP)  # the timer is back first
    rig.server.start()
    rig.wait_status("queued", queue.enqueue_in(SOON, jobs.note, "promoted"))
    tick = rig.redis.hget("rq:dq:v1:state", "tick")
    wait_for(lambda: rig.redis.hget("rq:dq:v1:state", "tick") != tick)
    worker.signal(signal.SIGCONT)
    journal.open()

    assert_recorded_once(rig, job, "finished")


def test_when_redis_loses_its_data_running_jobs_finish_and_new_ones_run(rig, queue, journal):
    rig.timer()
    worker = rig.worker()
    lost = queue.enqueue(jobs.gated, "a")
    journal.wait("start")

    rig.redis.flushall()
    rig.redis.script_flush()

    rig.wait_status("finished", queue.enqueue_in(SOON, jobs.note, "afterwards"))
    journal.open()
    journal.wait("end", "a")
    worker.stop()
    assert not rig.redis.exists(lost.key)
    assert rig.leftovers() == []


@OUTCOMES
def test_flushed_scripts_are_loaded_again(rig, queue, journal, function, options, status):
    worker = rig.worker("--with-timer")
    job = queue.enqueue(function, "a", **options)
    journal.wait("start")
    rig.redis.script_flush()
    journal.open()
    assert_recorded_once(rig, job, status)
    assert "unavailable" not in worker.log


@OUTCOMES
def test_an_outcome_is_recorded_while_redis_is_full_and_the_lease_is_kept(
    rig, queue, journal, function, options, status
):
    timer, worker = rig.timer(), rig.worker()
    job = queue.enqueue(function, "a", **options)
    journal.wait("start")

    rig.redis.config_set("maxmemory", 1)
    journal.open()
    for process in (timer, worker):
        process.wait_for_log("Redis has reached its maxmemory")
    rig.wait_for_renewal()
    assert_recorded_once(rig, job, status)

    rig.redis.config_set("maxmemory", 0)
    assert_carries_on(rig, timer, worker)


def test_a_job_is_handed_back_while_redis_is_full(rig, queue, journal):
    job = queue.enqueue(jobs.gated, "a")
    worker = rig.worker()
    journal.wait("start")
    rig.redis.config_set("maxmemory", 1)
    worker.interrupt()
    assert queue.job_ids == [job.id]


@pytest.mark.slow
def test_connections_that_die_in_silence_are_replaced_before_the_lease_lapses(rig, queue, journal):
    rig.timer("other")
    with Proxy(rig.server.port) as proxy:
        timer = rig.timer("default", "--url", proxy.url)
        worker = rig.worker("--url", proxy.url, "--concurrency", 2)
        job = queue.enqueue(jobs.gated, "a")
        journal.wait("start")

        proxy.silence()

        assert_carries_on(rig, timer, worker)
        rig.outlast_a_lease()
        journal.open()
        assert_recorded_once(rig, job, "finished")


@OUTCOMES
@pytest.mark.parametrize("lost", ["claim's reply", "outcome", "outcome's reply"])
def test_a_lost_request_or_reply_neither_loses_nor_repeats_anything(
    rig, queue, journal, lost, function, options, status
):
    job = queue.enqueue(function, "a", **options)
    dependent = queue.enqueue(jobs.note, "dependent", depends_on=job) if options else None
    journal.open()
    cuts = []

    def cut_once(when):
        def hook(data):
            if not cuts and when(data):
                cuts.append(data)
                raise Cut

        return hook

    hooks = {
        "claim's reply": {"on_reply": cut_once(lambda data: b"support.jobs.gated" in data)},
        "outcome": {"on_request": cut_once(lambda data: b'"kind"' in data)},
        "outcome's reply": {"on_reply": cut_once(lambda data: b"\r\nrecorded\r\n" in data)},
    }
    with Proxy(rig.server.port, **hooks[lost]) as proxy:
        worker = rig.worker("--url", proxy.url)
        assert_recorded_once(rig, job, status)
        wait_for(lambda: cuts)
        if dependent:
            rig.wait_status("finished" if status == "finished" else "deferred", dependent)
        worker.stop()
    assert rig.leftovers() == []


@pytest.mark.slow
def test_liveness_fails_for_a_wedged_loop_and_not_for_a_long_job(rig, queue, journal):
    busy = rig.worker(http=True)
    queue.enqueue(jobs.hold_the_gil, "long")
    journal.wait("start")
    (rig.folder / "stuck.py").write_text(
        "import threading\n"
        "from rq_delayed.store.jobs import promotion\n"
        "promotion.promote = lambda *args, **kwargs: threading.Event().wait()\n"
    )
    timer = rig.command("timer", "--config", "stuck", http=True)
    wedged = rig.worker("other", *LASTING, http=True)
    assert wedged.get("/healthz")[0] == 200

    os.kill(wedged.family()[-1], signal.SIGSTOP)

    for process, cause in ((wedged, "the claim loop of"), (timer, "the timer's loop")):
        wait_for(lambda process=process: process.get("/healthz")[0] == 503, 60, interval=0.5)
        assert cause in process.get("/healthz")[1]["error"]
    assert busy.get("/healthz")[0] == 200
