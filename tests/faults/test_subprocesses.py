"""What a job started ends when the job is stopped. What its neighbours started goes on."""

import sys

import pytest
from rq.command import send_stop_job_command

from faults import spawning_app as app
from faults.checks import error_of
from support import jobs
from support.kinds import LASTING
from support.processes import is_running
from support.waiting import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="processes are found through /proc")

PRELOAD = ("--preload", "faults.spawning_app")
WAYS = [
    app.shell,
    app.deaf_to_sigterm,
    app.orphan_in_a_new_session,
    app.without_environment,
    app.os_system,
    app.posix_spawn,
    app.fork,
    app.multiprocessing_spawn,
    app.own_process_pool,
    app.own_thread,
    app.shared_thread_pool,
    app.asyncio_shell,
    app.asyncio_executor,
]


@pytest.fixture(autouse=True)
def release_survivors(journal):
    yield
    journal.open()


def start(rig, function, name, **options):
    """Returns the job, and the id of its process once that runs."""
    job, file = rig.queue.enqueue(function, name, **options), rig.folder / f"pid-{name}"
    return job, int(wait_for(lambda: file.exists() and file.read_text(), message=f"{name} has not started"))


def wait_until_gone(pid):
    wait_for(lambda: not is_running(pid), message="the subprocess lives on")


@pytest.mark.parametrize("way", WAYS)
def test_a_stop_command_ends_that_jobs_subprocesses_and_no_others(rig, journal, way):
    rig.worker("--concurrency", 2, "--stop-timeout", 1, *PRELOAD)
    job, pid = start(rig, way, "stopped")
    neighbour, neighbours_pid = start(rig, way, "neighbour")

    send_stop_job_command(rig.redis, job.id)

    rig.wait_status("stopped", job)
    wait_until_gone(pid)
    assert is_running(neighbours_pid)
    journal.open()
    rig.wait_status("finished", neighbour)


@pytest.mark.parametrize("way", [app.shell, app.deaf_to_sigterm, app.os_system, app.asyncio_shell])
def test_a_timeout_ends_them_and_the_process_goes_on(rig, queue, journal, way):
    queue.enqueue(jobs.note, "before")
    rig.worker(*PRELOAD, *LASTING)

    job, pid = start(rig, way, "slow", job_timeout=1)

    rig.wait_status("failed", job)
    assert "JobTimeoutException" in error_of(job)
    wait_until_gone(pid)
    queue.enqueue(jobs.note, "after")
    assert len({entry.pid for entry in journal.wait("start", count=2)}) == 1


def test_those_of_a_job_that_will_not_stop_end_while_its_process_lives_on(rig, queue, journal):
    queue.enqueue(jobs.gated, "neighbour")
    rig.worker("--concurrency", 2, "--stop-timeout", 0.2)

    job, pid = start(rig, app.will_not_stop, "deaf", job_timeout=1)

    rig.wait_status("failed", job)
    wait_until_gone(pid)
    assert is_running(journal.entries("start", "neighbour")[0].pid)


@pytest.mark.parametrize("flags", [(), LASTING], ids=["own", "lasting"])
def test_the_end_of_the_grace_period_ends_those_that_left_the_process_group(rig, flags):
    worker = rig.worker(*flags)
    job, pid = start(rig, app.orphan_in_a_new_session, "long")

    worker.interrupt()

    assert job.get_status() == "queued"
    wait_until_gone(pid)


def test_what_an_earlier_job_left_running_or_shares_is_spared(rig, queue, journal):
    rig.worker(*LASTING)
    _, left = start(rig, app.leave_running, "left")
    queue.enqueue(app.make_shared_process_pool)
    job = queue.enqueue(app.use_shared_process_pool, "first")
    journal.wait("start", "first")

    send_stop_job_command(rig.redis, job.id)

    rig.wait_status("stopped", job)
    queue.enqueue(app.use_shared_process_pool, "second")
    assert len({entry.child for entry in journal.wait("pool", count=2)}) == 1
    assert is_running(left)


def test_commands_keep_their_quoting_status_and_environment(rig, queue):
    job = queue.enqueue(app.run_commands)

    rig.burst()

    assert job.return_value() == (3, b"a\n")
