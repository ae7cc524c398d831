"""A job that has a process of its own is ended as under RQ, unless it is to unwind."""

import signal

import pytest
from rq import Callback, Retry
from rq.command import send_kill_horse_command, send_stop_job_command
from rq.suspension import suspend

from faults.checks import kill_whole
from isolation import app
from support import jobs
from support.kinds import LASTING
from support.processes import is_running
from support.waiting import wait_for


@pytest.mark.parametrize(
    ("function", "flags", "successors"),
    [
        (app.chain, [], 1),
        (app.chain_async, [], 1),
        (app.chain, ["--worker-class", "support.apps.WrappingWorker"], 1),
        (app.chain, ["--on-interrupt", "fail"], 1),
        (app.chain, ["--unwind"], 2),
        (app.chain, ["--max-jobs-per-process", 0], 2),
    ],
)
def test_a_chain_that_outlasts_the_grace_period_is_not_doubled(
    rig, queue, journal, function, flags, successors
):
    job = queue.enqueue(function)
    worker = rig.worker("--grace-period", 30, *flags)
    journal.wait("start")
    worker.interrupt()

    journal.open()
    rig.burst()

    assert job.get_status() == ("failed" if "fail" in flags else "finished")
    assert rig.stock_queue("next").count == successors


@pytest.mark.parametrize(("flags", "successors"), [([], 0), (["--unwind"], 1)])
def test_a_stop_ends_a_chain(rig, queue, journal, flags, successors):
    job = queue.enqueue(app.chain, on_stopped=Callback(jobs.on_stopped), retry=Retry(2))
    rig.worker(*flags)
    journal.wait("start")

    send_stop_job_command(rig.redis, job.id)

    rig.wait_status("stopped", job)
    assert journal.names("stopped callback") == [job.id]
    assert rig.stock_queue("next").count == successors
    rig.wait_status("finished", queue.enqueue(jobs.note, "after"))


@pytest.mark.parametrize("function", [jobs.hold_the_gil, jobs.ignore_everything, jobs.gated_subprocess])
def test_a_stop_kills_a_job_whatever_it_is_doing(rig, queue, journal, function):
    job = queue.enqueue(function, "a")
    rig.worker("--stop-timeout", 1000)
    (start,) = journal.wait("start")
    children = journal.wait("child") if function is jobs.gated_subprocess else []

    send_stop_job_command(rig.redis, job.id)

    rig.wait_status("stopped", job)
    wait_for(lambda: not any(map(is_running, [start.pid, *(entry.child for entry in children)])))
    assert journal.names("finally") == []


def test_kill_horse_kills_the_running_job_and_spares_the_next(rig, queue, journal):
    worker = rig.worker("--name", "one")
    send_kill_horse_command(rig.redis, "one")  # while it is idle
    rig.wait_for_renewal()
    rig.wait_status("finished", queue.enqueue(jobs.note, "before"))
    job = queue.enqueue(app.chain)
    journal.wait("start", "chain")

    send_kill_horse_command(rig.redis, "one")

    rig.wait_status("failed", job)
    assert "kill-horse" in job.latest_result().exc_string
    assert rig.stock_queue("next").count == 0
    assert worker.alive


def test_a_stop_for_another_job_kills_nothing(rig, queue, journal):
    worker = rig.worker("--name", "one")
    job = queue.enqueue(jobs.gated, "a")
    journal.wait("start")
    rig.redis.publish("rq:pubsub:one", '{"command": "stop-job", "job_id": "other"}')
    rig.redis.publish("rq:pubsub:one", '{"command": "unheard-of"}')
    worker.wait_for_log("unheard-of")
    rig.wait_for_renewal()
    journal.open()
    rig.wait_status("finished", job)


@pytest.mark.parametrize("why", ["a drain", "--max-jobs", "rq suspend", "a retirement"])
def test_a_stop_is_recorded_by_a_worker_that_claims_no_more(rig, queue, journal, why):
    job = queue.enqueue(jobs.gated, "a", on_stopped=Callback(jobs.on_stopped))
    mark = rig.folder / "retire"
    flags = ["--max-jobs", 1] if why == "--max-jobs" else []
    worker = rig.worker(*flags, env={"RQ_DELAYED_RETIRE_FILE": str(mark)})
    journal.wait("start")
    behind = queue.enqueue(jobs.note, "behind")
    if why == "a drain":
        worker.signal(signal.SIGTERM)
    elif why == "rq suspend":
        suspend(rig.redis)
    elif why == "a retirement":
        mark.write_text("now")
    rig.wait_for_renewal()
    rig.wait_for_renewal()

    send_stop_job_command(rig.redis, job.id)

    rig.wait_status("stopped", job, timeout=15)
    if why in ("rq suspend", "a retirement"):
        worker.signal(signal.SIGTERM)
    assert worker.exit_code() == 0
    assert (journal.names("stopped callback"), behind.get_status()) == ([job.id], "queued")
    assert rig.leftovers() == []


def test_a_job_that_has_returned_is_left_to_its_callback_when_time_runs_out(rig, queue, journal):
    job = queue.enqueue(jobs.note, "a", on_success=Callback(app.gated_callback))
    other = queue.enqueue(jobs.gated, "other")
    worker = rig.worker("--processes", 2)
    journal.wait("start", count=3)
    worker.signal(signal.SIGINT)
    worker.wait_for_log("Draining").signal(signal.SIGINT)
    worker.wait_for_log("Killing job process")

    journal.open("callback")

    assert worker.exit_code() == 0
    assert (job.get_status(), other.get_status()) == ("finished", "queued")


def test_with_no_grace_period_a_drain_waits_for_its_job_as_under_rq(rig, queue, journal):
    queue.enqueue(jobs.gated, "a")
    worker = rig.worker()
    journal.wait("start")
    worker.signal(signal.SIGTERM)
    worker.wait_for_log("Draining after SIGTERM: waiting for 1 job to finish")
    journal.open()
    assert worker.exit_code() == 0


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--burst"]], ids=str)
def test_a_dead_workers_job_runs_again_though_there_is_no_timer(rig, queue, journal, flags):
    job = queue.enqueue(jobs.gated, "a")
    first = rig.worker()
    journal.wait("start")
    kill_whole(first)
    journal.open()
    leases = "rq:dq:v1:leases"
    rig.redis.zadd(leases, dict.fromkeys(rig.redis.zrange(leases, 0, -1), 1))  # spares the wait for its lapse

    rig.command("worker", *flags)

    rig.wait_status("finished", job)
    assert rig.redis.zcard("rq:dq:v1:timers") == 0


@pytest.mark.slow
def test_a_job_may_go_on_after_its_timeout_as_under_rq_unless_its_process_lasts(rig, queue, journal):
    ways = ["swallows", "cleans up", "in a task"]
    own = [queue.enqueue(app.outlast_timeout, how, job_timeout=1) for how in ways]
    own.append(queue.enqueue(jobs.hold_the_gil, "gil", job_timeout=1))
    rig.worker("--processes", len(own))
    journal.wait("start", count=len(own))
    rig.worker("lasting", *LASTING)
    later = rig.stock_queue("lasting").enqueue(jobs.hold_the_gil, "later", job_timeout=2)

    rig.wait_status("failed", later)
    assert [job.get_status() for job in own] == ["started"] * len(own)
    journal.open()
    journal.open("gil")

    rig.wait_status("finished", own[0])
    rig.wait_status("failed", *own[1:])
    assert set(journal.names("end")) >= set(ways)


@pytest.mark.parametrize("flags", [[], ["--unwind"]], ids=str)
@pytest.mark.parametrize("end", ["stopped", "queued"])
def test_a_stop_or_a_drains_end_does_not_wait_for_a_job_that_has_timed_out(rig, queue, journal, end, flags):
    job = queue.enqueue(app.outlast_timeout, "swallows", job_timeout=1)
    worker = rig.worker(*flags)
    journal.wait("start")

    if end == "stopped":
        send_stop_job_command(rig.redis, job.id)
    else:
        worker.interrupt()

    rig.wait_status(end, job)
    assert journal.names("finally") == (["swallows"] if flags else [])


@pytest.mark.slow
def test_a_job_that_will_not_unwind_gets_only_the_time_of_a_stop(rig, queue, journal):
    job = queue.enqueue(jobs.ignore_everything, "a")
    rig.worker("--unwind")
    journal.wait("start")
    send_stop_job_command(rig.redis, job.id)
    rig.wait_status("stopped", job)
