"""`rq suspend`, and the commands that RQ publishes to a worker."""

import pytest
from rq import Retry, Worker
from rq.command import send_kill_horse_command, send_shutdown_command, send_stop_job_command

from support import jobs
from support.waiting import wait_for


def wait_for_state(rig, state):
    wait_for(lambda: [worker.get_state() for worker in Worker.all(rig.redis)] == [state])


def test_rq_suspend_lets_the_running_job_finish_and_holds_the_next_until_rq_resume(rig, queue, journal):
    running, waiting = queue.enqueue(jobs.gated, "running"), queue.enqueue(jobs.note, "waiting")
    rig.worker()
    journal.wait("start")
    assert rig.stock("suspend").exit_code() == 0
    journal.open()
    wait_for_state(rig, "suspended")
    assert (running.get_status(), waiting.get_status()) == ("finished", "queued")

    assert rig.stock("resume").exit_code() == 0
    rig.wait_status("finished", waiting)
    wait_for_state(rig, "idle")


def test_a_burst_ends_while_rq_is_suspended(rig, queue):
    job = queue.enqueue(jobs.note, "waits")
    assert rig.stock("suspend").exit_code() == 0
    rig.burst()
    assert job.get_status() == "queued"


@pytest.mark.parametrize("function", [jobs.gated, jobs.gated_async])
def test_after_a_reconnect_stop_takes_one_job_and_shutdown_lets_the_other_finish(
    rig, queue, journal, function
):
    stopped, spared = (queue.enqueue(function, name) for name in ("stopped", "spared"))
    worker = rig.worker("--concurrency", "2", "--name", "named")
    journal.wait("start", count=2)
    assert rig.redis.client_kill_filter(_type="pubsub") == 1
    wait_for(lambda: rig.redis.pubsub_channels())

    send_stop_job_command(rig.redis, stopped.id)
    rig.wait_status("stopped", stopped)
    assert journal.names("finally") == ["stopped"]
    # A subscription in between would have taken a command along as it closed.
    assert rig.redis.info("commandstats")["cmdstat_subscribe"]["calls"] == 2

    send_shutdown_command(rig.redis, "named")
    worker.wait_for_log("Draining after a shutdown command")
    late = queue.enqueue(jobs.note, "late")
    journal.open()
    assert worker.exit_code() == 0
    assert (spared.get_status(), late.get_status()) == ("finished", "queued")


@pytest.mark.parametrize("launch", ["stock", "command"])
def test_kill_horse_fails_the_attempt_and_spends_a_retry(rig, queue, journal, launch):
    job = queue.enqueue(jobs.gated, "killed", retry=Retry(1))
    worker = getattr(rig, launch)("worker", "--name", "named")
    for attempt in (1, 2):
        journal.wait("start", count=attempt)
        send_kill_horse_command(rig.redis, "named")
    rig.wait_status("failed", job)
    assert wait_for(job.latest_result).exc_string.startswith("Work-horse terminated unexpectedly")
    assert worker.alive
