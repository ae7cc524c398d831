"""What a job that is cut short leaves running ends, and never runs beside the job's next attempt."""

import os
import signal

import pytest
from rq import Retry
from rq.command import send_stop_job_command

from isolation import app
from support import jobs
from support.kinds import CONCURRENT, LASTING, OWN
from support.processes import is_running
from support.waiting import wait_for

SOON = ("--stop-timeout", 0.2)


@pytest.fixture(autouse=True)
def pipe(rig):
    os.mkfifo(rig.folder / "pipe")
    return rig.folder / "pipe"


def start_neighbour(rig):
    """It keeps the process alive."""
    job = rig.queue.enqueue(jobs.gated, "neighbour")
    rig.journal.wait("start", "neighbour")
    return job


@pytest.mark.parametrize(
    ("function", "flags"),
    [
        (app.in_a_thread, OWN),
        (app.in_a_thread, LASTING),
        (app.in_a_thread, CONCURRENT),
        (app.in_a_pool, LASTING),
        (app.in_to_thread, LASTING),
        (app.in_to_thread, CONCURRENT),
        (app.in_a_task, CONCURRENT),
    ],
)
def test_the_background_work_of_a_job_that_times_out_ends(rig, queue, journal, function, flags):
    rig.worker(*SOON, *flags)
    rig.wait_status("finished", queue.enqueue(app.in_to_thread, "warm-up"))
    job = queue.enqueue(function, "slow", job_timeout=1)

    rig.wait_status("failed", job)

    wait_for(lambda: not is_running(journal.entries("work")[0].pid))
    trace = job.latest_result().exc_string
    assert "JobTimeoutException" in trace
    assert f"in {function.__name__}" in trace
    rig.wait_status("finished", queue.enqueue(jobs.note, "after"))


def test_the_thread_of_a_job_that_is_stopped_ends(rig, queue, journal):
    rig.worker(*SOON, *LASTING)
    job = queue.enqueue(app.in_a_thread, "slow")
    (work,) = journal.wait("work")
    send_stop_job_command(rig.redis, job.id)
    rig.wait_status("stopped", job)
    wait_for(lambda: not is_running(work.pid))


@pytest.mark.parametrize("ends_by", ["itself", "the end of its process"])
@pytest.mark.parametrize("function", [app.in_a_blocking_call, app.in_a_thread, app.in_to_thread])
def test_a_retry_starts_once_the_attempt_before_has_ended(rig, queue, journal, pipe, function, ends_by):
    worker = rig.worker(*SOON, *CONCURRENT)
    neighbour = start_neighbour(rig)
    job = queue.enqueue(function, "slow", job_timeout=1, retry=Retry(1))
    wait_for(lambda: "won't stop" in worker.log or journal.entries("try")[1:])
    rig.wait_status("finished", queue.enqueue(jobs.note, "in the next process"))

    if ends_by == "itself":
        pipe.write_text("")
    else:
        journal.open()
    rig.wait_status("finished", job)

    assert [entry.beside for entry in journal.entries("try")] == [[], []]
    journal.open()
    rig.wait_status("finished", neighbour)
    assert len(journal.entries("start", "neighbour")) == 1


def test_a_job_that_will_not_stop_keeps_its_place_in_a_limit(rig, queue, journal):
    assert rig.command("limit", "default", "--per-key", "--concurrency", 1).exit_code() == 0
    worker = rig.worker(*SOON, *CONCURRENT)
    start_neighbour(rig)
    first = queue.with_key("a").enqueue(app.in_a_blocking_call, "slow", job_timeout=1)
    second = queue.with_key("a").enqueue(app.in_a_blocking_call, "slow")
    worker.wait_for_log("won't stop")
    rig.wait_status("finished", queue.with_key("b").enqueue(jobs.note, "in the next process"))

    journal.open()

    rig.wait_status("failed", first)
    rig.wait_status("finished", second)
    assert [entry.beside for entry in journal.entries("try")] == [[], []]


def test_a_job_that_stops_at_a_checkpoint_goes_back_once_its_thread_has_ended(rig, queue, journal):
    worker = rig.worker(*CONCURRENT)
    start_neighbour(rig)
    job = queue.enqueue(app.checkpoint_beside_a_thread)
    journal.wait("work")

    worker.signal(signal.SIGTERM)
    worker.wait_for_log("(hand-back 1)")
    assert job.get_status() == "started"

    journal.open()
    assert worker.exit_code() == 0
    assert queue.job_ids == [job.id]
