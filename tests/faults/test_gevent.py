"""Jobs whose module calls gevent's `monkey.patch_all()`."""

import pytest
from rq.command import send_stop_job_command

from faults.checks import error_of
from support import jobs
from support.kinds import LASTING
from support.waiting import wait_for

APP = "faults.gevent_app"


def is_cooperative(rig):
    job = rig.queue.enqueue(f"{APP}.is_cooperative")
    rig.wait_status("finished", job)
    return job.return_value()


@pytest.mark.parametrize(
    ("flags", "processes"),
    [(LASTING, 2), (("--unwind",), 2), (("--preload", APP, *LASTING), 1)],
    ids=["by a job", "a process for each job", "preloaded"],
)
def test_jobs_run_patched_and_can_be_stopped(rig, queue, journal, flags, processes):
    worker = rig.worker(*flags)
    assert is_cooperative(rig)

    for way in ("sleep", "spin"):
        job = queue.enqueue(f"{APP}.{way}", way)
        journal.wait("start", way)
        send_stop_job_command(rig.redis, job.id)
        rig.wait_status("stopped", job)

    assert journal.names("finally") == ["sleep", "spin"]
    assert len({entry.pid for entry in journal.entries("start")}) == processes
    worker.stop()


@pytest.mark.parametrize("flags", [(), ("--preload", APP)], ids=["by a job", "preloaded"])
def test_a_patched_job_with_its_own_process_can_be_stopped_or_time_out(rig, queue, journal, flags):
    rig.worker(*flags)
    assert is_cooperative(rig)
    stopped, slow = queue.enqueue(f"{APP}.spin", "spin"), queue.enqueue(f"{APP}.sleep", "slow", job_timeout=1)
    journal.wait("start", "spin")
    send_stop_job_command(rig.redis, stopped.id)
    rig.wait_status("stopped", stopped)
    rig.wait_status("failed", slow)
    assert journal.names("finally") == ["slow"]


def test_connecting_after_a_jobs_patch_imports_nothing_that_two_of_our_threads_could_race_for(rig, queue):
    job = queue.enqueue(f"{APP}.imports_of_a_lookup")
    rig.burst()
    assert job.return_value() == []


def test_our_threads_share_connections_where_only_sockets_are_patched(rig, queue, journal):
    """grequests patches in this way."""
    worker = rig.worker("--preload", APP, *LASTING, env={"NOT_PATCHED": "thread select"})
    for name in "abc":
        wait_for(lambda: rig.redis.info("clients")["blocked_clients"])
        job = queue.enqueue(f"{APP}.sleep", name)
        journal.wait("start", name)
        send_stop_job_command(rig.redis, job.id)
        rig.wait_status("stopped", job)

    assert is_cooperative(rig)
    worker.stop()
    assert "Traceback" not in worker.log


def test_a_job_that_will_not_stop_is_given_up_on(rig, queue):
    job = queue.enqueue(jobs.ignore_everything, "deaf", job_timeout=1)

    worker = rig.worker("--preload", APP, "--stop-timeout", 0.2)

    rig.wait_status("failed", job)
    assert "JobTimeoutException" in error_of(job)
    assert "won't stop" in worker.log
    assert is_cooperative(rig)


@pytest.mark.parametrize("flags", [(), ("--preload", APP)], ids=["by a job", "preloaded"])
def test_jobs_on_threads_run_unpatched_and_the_log_says_so(rig, flags):
    worker = rig.worker("--concurrency", 2, *flags)

    assert is_cooperative(rig) is False

    assert worker.log.count("gevent's monkey patches are left out") == 1
