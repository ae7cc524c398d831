"""A SIGTERM for a job's own process kills it, as under RQ. test_drain.py has one for every process."""

import os
import signal

import pytest

from isolation import app
from support import jobs
from support.processes import is_running
from support.waiting import wait_for


@pytest.mark.parametrize("function", [app.terminate_itself, app.terminate_itself_async])
def test_a_job_that_terminates_itself_goes_no_further_and_fails(rig, queue, journal, function):
    job, after = queue.enqueue(function, "a"), queue.enqueue(jobs.identity, 1)
    rig.burst("--max-crashes", 1)
    assert (job.get_status(), after.get_status(), journal.names("end")) == ("failed", "finished", [])
    assert "killed by SIGTERM" in job.latest_result().exc_string


def test_a_sigterm_from_outside_kills_only_that_job(rig, queue, journal):
    job = queue.enqueue(jobs.gated, "a")
    rig.worker("--on-interrupt", "fail")
    (start,) = journal.wait("start")
    os.kill(start.pid, signal.SIGTERM)
    rig.wait_status("failed", job)
    wait_for(lambda: not is_running(start.pid))
    assert journal.names("finally") == []
    rig.wait_status("finished", queue.enqueue(jobs.note, "after"))


def test_a_sigterm_for_every_process_is_a_drain_also_if_the_job_gets_it_first(rig, queue, journal):
    job = queue.enqueue(jobs.gated, "a")
    worker = rig.worker()
    journal.wait("start")
    for pid in reversed(worker.family()):
        os.kill(pid, signal.SIGTERM)
    worker.wait_for_log("Draining")
    for _ in range(4):  # past the point at which it would have died
        rig.wait_for_renewal()
    journal.open()
    assert worker.exit_code() == 0
    assert (job.get_status(), journal.names("start")) == ("finished", ["a"])
