import os
import signal
import threading

import pytest
from rq import Callback, Retry

from rq_delayed.worker.supervisor.drain import Drain
from support import jobs
from support.kinds import LASTING
from support.processes import is_running
from support.proxy import Proxy
from support.waiting import wait_for

WAYS_TO_RUN = pytest.mark.parametrize(
    ("function", "concurrency"),
    [(jobs.gated, 1), (jobs.gated_async, 1), (jobs.gated, 2), (jobs.gated_async, 2)],
)


def test_of_ten_coroutines_at_concurrency_two_two_finish_and_eight_stay_queued(rig, queue, journal):
    all_jobs = [queue.enqueue(jobs.gated_async, str(number)) for number in range(10)]
    worker = rig.command("worker", "--concurrency", 2)
    journal.wait("start", count=2)

    worker.signal(signal.SIGTERM)
    worker.wait_for_log("Draining")
    journal.open()

    assert worker.exit_code() == 0
    assert [job.get_status() for job in all_jobs] == ["finished"] * 2 + ["queued"] * 8
    assert queue.job_ids == [job.id for job in all_jobs[2:]]
    assert rig.leftovers() == []


@pytest.mark.parametrize("how", ["once", "repeated", "group", "every process", "ctrl-c"])
def test_a_running_job_finishes_however_the_signal_comes(rig, queue, journal, how):
    running, waiting = queue.enqueue(jobs.gated, "running"), queue.enqueue(jobs.note, "waiting")
    worker = rig.worker()
    journal.wait("start")

    match how:
        case "group":
            os.killpg(worker.pid, signal.SIGTERM)
        case "ctrl-c":
            os.killpg(worker.pid, signal.SIGINT)
        case "every process":
            worker.signal_family(signal.SIGTERM)
        case _:
            worker.signal(signal.SIGTERM)
    worker.wait_for_log("Draining")
    if how == "repeated":
        worker.signal(signal.SIGTERM)
        worker.signal(signal.SIGTERM)
    rig.wait_for_renewal()
    journal.open()

    assert worker.exit_code() == 0
    assert (running.get_status(), waiting.get_status()) == ("finished", "queued")
    assert journal.names("start") == ["running"]


def test_a_signal_to_the_group_spares_a_jobs_subprocess(rig, queue, journal):
    job = queue.enqueue(jobs.gated_subprocess, "a")
    worker = rig.worker()
    journal.wait("child")
    os.killpg(worker.pid, signal.SIGTERM)
    worker.wait_for_log("Draining")
    journal.open()
    assert worker.exit_code() == 0
    assert job.return_value() == 0


@WAYS_TO_RUN
def test_an_overrunning_job_is_interrupted_and_goes_to_the_front_with_no_retry_spent(
    rig, queue, journal, function, concurrency
):
    options = {"retry": Retry(2), "on_failure": Callback(jobs.on_failure)}
    slow = [queue.enqueue(function, f"slow {number}", **options) for number in range(concurrency)]
    behind = queue.enqueue(jobs.note, "behind")
    worker = rig.worker("--concurrency", concurrency)
    journal.wait("start", count=concurrency)

    worker.interrupt()

    assert len(journal.names("finally")) == (0 if concurrency == 1 else concurrency)  # killed, or unwound
    assert journal.names("end") == journal.names("failure callback") == []
    assert queue.job_ids == [job.id for job in [*slow, behind]]
    for job in slow:
        job.refresh()
        assert (job.get_status(), job.retries_left, job.results()) == ("queued", 2, [])
    assert rig.leftovers() == []

    journal.open()
    rig.burst()
    rig.wait_status("finished", *slow, behind)


@pytest.mark.parametrize(
    ("function", "flags"),
    [
        (jobs.hold_the_gil, ()),
        (jobs.swallow_and_return, ("--unwind",)),
        (jobs.ignore_everything, LASTING),
        (jobs.hold_the_gil, LASTING),
        (jobs.sleep_in_c, ("--concurrency", 2)),
        (jobs.block_the_loop, ("--concurrency", 2)),
    ],
)
@pytest.mark.slow
def test_whatever_a_job_does_it_is_handed_back_when_the_grace_period_ends(
    rig, queue, journal, function, flags
):
    job = queue.enqueue(function, "stubborn")
    worker = rig.worker(*flags, "--grace-period", 8)
    (start,) = journal.wait("start")

    worker.stop()

    assert (job.get_status(), queue.job_ids) == ("queued", [job.id])
    assert not is_running(start.pid)
    assert rig.leftovers() == []


@pytest.mark.slow
def test_the_subprocess_of_a_job_that_is_handed_back_dies_with_it(rig, queue, journal):
    queue.enqueue(jobs.gated_subprocess, "a")
    worker = rig.worker("--grace-period", 8)
    (entry,) = journal.wait("child")
    worker.stop()
    wait_for(lambda: not is_running(entry.child))


@pytest.mark.parametrize("grace_period", [0.5, 1, 2, 10, 30, 300, 86400])
def test_the_timeline_ends_inside_the_grace_period_and_leaves_jobs_most_of_it(monkeypatch, grace_period):
    monkeypatch.setattr("time.monotonic", lambda: 0)
    drain = Drain.starting_now(grace_period)
    assert max(grace_period / 2, grace_period - 5) <= drain.interrupt_at < drain.kill_at < drain.exit_at
    assert drain.exit_at < grace_period


def test_a_signal_while_rq_is_still_being_imported_ends_the_worker(rig, queue, journal):
    job = queue.enqueue(jobs.note, "a")
    script = """
import os, runpy, signal, sys
def on_import(event, args):
    if event == "import" and args[0] == "rq":
        os.kill(os.getpid(), signal.SIGTERM)
sys.addaudithook(on_import)
sys.argv = ["rq-delayed", "worker"]
runpy.run_module("rq_delayed", run_name="__main__")
"""
    assert rig.python("-c", script).exit_code() == 0
    assert job.get_status() == "queued"


def test_a_signal_while_the_app_loads_ends_the_worker(rig, queue, journal):
    (rig.folder / "slow_app.py").write_text("from support import jobs\njobs.gated('loading')\n")
    job = queue.enqueue(jobs.note, "a")
    worker = rig.command("worker", "--preload", "slow_app")
    (loading,) = journal.wait("start")
    worker.stop()
    assert job.get_status() == "queued"
    wait_for(lambda: not is_running(loading.pid))


@pytest.mark.parametrize("on_interrupt", ["requeue", "fail"])
def test_a_signal_between_a_claim_and_its_start_returns_the_job_unrun(rig, queue, journal, on_interrupt):
    job = queue.enqueue(jobs.note, "a")
    claimed, release = threading.Event(), threading.Event()

    def hold_the_claim(data):
        if job.id.encode() in data:
            claimed.set()
            release.wait()

    with Proxy(rig.server.port, on_reply=hold_the_claim) as proxy:
        worker = rig.command("worker", "--url", proxy.url, "--on-interrupt", on_interrupt)
        assert claimed.wait(30)
        worker.signal(signal.SIGTERM)
        worker.wait_for_log("Draining")
        release.set()
        assert worker.exit_code() == 0

    assert (job.get_status(), queue.job_ids, journal.names("start")) == ("queued", [job.id], [])


def test_an_idle_worker_leaves_without_waiting_for_a_redis_that_is_down(rig):
    worker = rig.worker()
    rig.server.kill()
    worker.stop()


def test_a_busy_worker_exits_0_when_its_time_is_up_even_with_redis_down(rig, queue, journal):
    queue.enqueue(jobs.ignore_everything, "a")
    worker = rig.worker("--grace-period", 2)
    journal.wait("start")
    rig.server.kill()
    worker.stop()
    assert "a timer will recover" in worker.log
