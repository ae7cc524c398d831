"""A process for each job: the work horses, their forker, and the job process that claims for them."""

import os
import signal

import pytest
from rq import Callback
from rq.command import send_kill_horse_command, send_stop_job_command

from support import jobs
from support.processes import is_running
from support.waiting import wait_for


def test_a_job_has_no_thread_or_connection_of_the_workers(rig, queue):
    job = queue.enqueue("processes.app.threads_and_connections")

    rig.burst()

    assert job.return_value() == (1, 0)


def test_a_job_starts_only_once_the_last_one_has_let_go_of_its_locks(rig, queue):
    backlog = [queue.enqueue("processes.app.lock_for_good", str(rig.folder / "lock")) for _ in range(50)]

    rig.burst("--preload", "processes.app")

    assert len({job.return_value() for job in backlog} - {None}) == 50


def test_short_jobs_share_one_connection_to_redis(rig, queue):
    backlog = [queue.enqueue(os.getpid) for _ in range(100)]
    before = rig.redis.info("stats")["total_connections_received"]

    rig.burst()

    assert len({job.return_value() for job in backlog}) == 100
    assert rig.redis.info("stats")["total_connections_received"] - before < 20


def test_each_job_draws_other_random_numbers(rig, queue):
    backlog = [queue.enqueue("random.random") for _ in range(6)]

    rig.burst()

    assert len({job.return_value() for job in backlog}) == 6


def test_a_job_is_finished_before_its_exit_handlers_are_and_the_next_waits_for_them(rig, queue, journal):
    first, second = queue.enqueue("processes.app.wait_at_exit", "first"), queue.enqueue(jobs.note, "second")
    rig.worker()

    rig.wait_status("finished", first)
    journal.wait("start", "first")
    assert second.get_status() == "queued"

    journal.open()
    rig.wait_status("finished", second)


@pytest.mark.parametrize("victim", ["spare", "forker"])
def test_an_idle_worker_that_loses_a_process_blames_no_job(rig, queue, victim):
    worker = rig.worker()
    family = wait_for(lambda: len(found := worker.family()) == 6 and found)

    os.kill(family[3 if victim == "forker" else -1], signal.SIGKILL)
    wait_for(lambda: not is_running(family[2]))
    backlog = [queue.enqueue(os.getpid) for _ in range(3)]

    rig.wait_status("finished", *backlog)
    assert not rig.redis.hexists("rq:dq:v1:stats:default", "recovered")


def test_a_running_job_outlives_the_spare_beside_it(rig, queue, journal):
    job = queue.enqueue(jobs.gated, "a")
    worker = rig.worker()
    [start] = journal.wait("start")
    [spare] = wait_for(lambda: set(worker.family()[4:]) - {start.pid})

    os.kill(spare, signal.SIGKILL)
    wait_for(lambda: not is_running(spare))
    journal.open()

    rig.wait_status("finished", job, queue.enqueue(os.getpid))
    assert journal.names("start") == ["a"]


@pytest.mark.parametrize("victim", [2, 3], ids=["job process", "forker"])
def test_a_work_horse_dies_with_those_above_it_and_its_job_runs_again(rig, queue, journal, victim):
    job = queue.enqueue(jobs.gated, "a")
    worker = rig.worker()
    [start] = journal.wait("start")

    os.kill(worker.family()[victim], signal.SIGKILL)

    journal.wait("start", count=2)
    wait_for(lambda: not is_running(start.pid))
    journal.open()
    rig.wait_status("finished", job)
    assert journal.names("end") == ["a"]


@pytest.mark.parametrize("flags", [(), ("--unwind",)], ids=str)
def test_a_stop_that_comes_too_late_reaches_no_later_job(rig, queue, journal, flags):
    worker = rig.worker("--name", "ours", *flags)
    early = queue.enqueue(os.getpid)
    rig.wait_status("finished", early)
    send_kill_horse_command(rig.redis, "ours")
    rig.redis.publish("rq:pubsub:ours", '{"command": "unknown"}')
    worker.wait_for_log("unknown command")
    later, stopped = queue.enqueue(jobs.gated, "later"), queue.enqueue(jobs.gated, "stopped")
    journal.wait("start", "later")
    send_stop_job_command(rig.redis, early.id)
    journal.open("later")
    journal.wait("start", "stopped")

    send_stop_job_command(rig.redis, stopped.id)

    rig.wait_status("stopped", stopped)
    assert later.get_status() == "finished"


@pytest.mark.parametrize("flags", [(), ("--max-jobs-per-process", 0)], ids=["own process", "lasting"])
def test_a_callbacks_child_records_nothing(rig, queue, flags):
    first = queue.enqueue(jobs.identity, "first", on_success=Callback("processes.app.fork_and_exit"))
    later = [queue.enqueue(jobs.identity, number) for number in range(5)]

    rig.burst(*flags)

    assert [job.return_value() for job in (first, *later)] == ["first", *range(5)]
    assert rig.redis.zcard("rq:failed:default") == 0


@pytest.mark.slow
def test_a_job_goes_back_if_its_work_horse_hangs_after_the_fork(rig, queue, journal):
    (rig.folder / "hangs.py").write_text(
        "import os, pathlib, time\n"
        "loader = os.getpid()\n"
        "def hang_once():\n"
        "    mark = pathlib.Path(__file__).with_suffix('.hung')\n"
        "    is_horse = os.getppid() not in (loader, os.getsid(0))\n"
        "    if is_horse and not mark.exists():\n"
        "        mark.write_text(str(os.getpid()))\n"
        "        time.sleep(600)\n"
        "os.register_at_fork(after_in_child=hang_once)\n"
    )
    backlog = [queue.enqueue(jobs.note, name) for name in "abc"]

    worker = rig.worker("--preload", "hangs")

    rig.wait_status("finished", *backlog)
    assert journal.names("start") == ["a", "b", "c"]
    assert "hung before it began" in worker.log
    assert not is_running(int((rig.folder / "hangs.hung").read_text()))


@pytest.mark.parametrize(
    "options", [{}, {"on_success": Callback(jobs.on_success)}], ids=["plain", "callback"]
)
def test_a_job_may_close_all_descriptors_and_use_their_numbers(rig, queue, options):
    job = queue.enqueue("processes.app.close_everything", str(rig.folder), **options)
    later = [queue.enqueue(jobs.identity, number) for number in range(3)]

    rig.burst()

    assert [each.return_value() for each in (job, *later)] == ["done", 0, 1, 2]
    assert {path.stat().st_size for path in rig.folder.glob("own-*")} == {0}


@pytest.mark.parametrize("where", ["holding the GIL", "in a callback"])
def test_a_job_that_is_to_unwind_and_cannot_is_killed_and_stopped(rig, queue, journal, where):
    if where == "in a callback":
        job = queue.enqueue(jobs.identity, "a", on_success=Callback("processes.app.wait_in_callback"))
    else:
        job = queue.enqueue(jobs.hold_the_gil, "a")
    rig.worker("--unwind", "--stop-timeout", 0.2)
    journal.wait("start")

    send_stop_job_command(rig.redis, job.id)

    rig.wait_status("stopped", job)
