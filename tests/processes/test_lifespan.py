import signal

import pytest
from flask import Flask
from rq import Worker

from rq_delayed.worker.lifespan import as_lifespan
from support import jobs
from support.waiting import wait_for

APP = "processes.app"


@pytest.mark.parametrize("concurrency", [1, 4])
def test_lifespans_are_entered_once_on_the_jobs_loop_and_left_after_the_drain(
    rig, queue, journal, concurrency
):
    lifespans = ("--lifespan", f"{APP}:plain", "--lifespan", f"{APP}:on_loop")
    worker = rig.worker(*lifespans, "--concurrency", concurrency)
    state = queue.enqueue(f"{APP}.state")
    rig.wait_status("finished", state, *[queue.enqueue(jobs.note_async, "job") for _ in range(3)])
    queue.enqueue(jobs.gated_async, "last")
    journal.wait("start", "last")
    worker.signal(signal.SIGTERM)
    worker.wait_for_log("Draining")
    journal.open()
    assert worker.exit_code() == 0

    plain, on_loop = journal.entries("enter")
    assert plain.on_main
    assert {entry.loop for entry in journal.entries("loop")} == {on_loop.loop}
    assert state.return_value() == "async state"
    assert journal.names("leave") == ["on_loop", "plain"]
    assert journal.entries("leave")[0].time >= journal.entries("end", "last")[0].time


def test_each_job_process_enters_and_leaves_its_own(rig, queue, journal):
    for _ in range(3):
        queue.enqueue(jobs.note, "job")
    rig.burst("--lifespan", f"{APP}:plain", "--max-jobs-per-process", 1)
    entered = [entry.pid for entry in journal.entries("enter")]
    assert entered == [entry.pid for entry in journal.entries("leave")]
    assert entered[:3] == [entry.pid for entry in journal.entries("start") if entry.on_main]


@pytest.mark.parametrize("name", ["api", "api_lifespan", "create_api"])
def test_an_asgi_app_or_its_lifespan_is_named_as_it_is(rig, queue, journal, name):
    job = queue.enqueue(f"{APP}.state_async")
    rig.burst("--lifespan", f"{APP}:{name}")
    assert job.return_value() == ({"pool": "open"}, "hello")
    assert journal.names("leave") == ["api"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("needs_database", "ConnectionRefusedError: the database is down"),
        ("needs_database_async", "ConnectionRefusedError: the database is down"),
        ("only_http", "TypeError: the app ended without hearing of its start-up"),
        ("returns_nothing", "TypeError: it returned a NoneType, which is no context manager"),
    ],
)
def test_a_failure_to_enter_is_a_start_up_error(rig, queue, journal, name, cause):
    job = queue.enqueue(jobs.note, "job")
    worker = rig.command("worker", "--lifespan", f"{APP}:plain", "--lifespan", f"{APP}:{name}")
    assert worker.exit_code() == 1
    assert f"can't enter --lifespan {APP}:{name}: {cause}" in worker.log
    assert job.get_status() == "queued"
    assert journal.names("leave") == ["plain"]
    assert not rig.leftovers()


def test_a_later_failure_to_enter_is_outlasted_with_the_worker_unready(rig, queue, journal):
    journal.open("database")
    worker = rig.worker("--lifespan", f"{APP}:needs_database", "--max-jobs-per-process", 1, http=True)
    (rig.folder / "gate-database").unlink()
    first, second = queue.enqueue(jobs.note, "first"), queue.enqueue(jobs.note, "second")
    wait_for(lambda: "the database is down" in str(worker.get("/readyz")))
    wait_for(lambda: not Worker.all(rig.redis))
    assert (first.get_status(), second.get_status(), worker.get("/healthz")[0]) == ("finished", "queued", 200)
    journal.open("database")
    rig.wait_status("finished", second)
    wait_for(lambda: worker.get("/readyz")[0] == 200)


def test_a_lifespan_that_breaks_has_its_process_replaced(rig, queue, journal):
    worker = rig.worker("--lifespan", f"{APP}:on_loop", "--concurrency", 2)
    long = queue.enqueue(jobs.gated, "long")
    journal.wait("start")
    journal.open("break")
    worker.wait_for_log("has ended by itself: ConnectionError: the listener's connection broke")
    rig.wait_status("finished", queue.enqueue(jobs.note, "job"))
    assert [entry.pid for entry in journal.entries("start")] == [
        entry.pid for entry in journal.entries("enter")
    ]
    journal.open("long")
    rig.wait_status("finished", long)


def test_a_process_that_dies_in_its_lifespan_is_a_start_up_error(rig):
    worker = rig.command("worker", "--lifespan", f"{APP}:dies")
    assert worker.exit_code() == 1
    assert "a job process died as it started: its process exited with code 3" in worker.log


@pytest.mark.slow
def test_a_later_process_that_hangs_in_its_lifespan_fails_readiness_and_is_killed(rig, queue, journal):
    worker = rig.worker("--lifespan", f"{APP}:hangs_at_gate", "--max-jobs-per-process", 1, http=True)
    journal.open("hang")
    enqueued = [queue.enqueue(jobs.note, "job") for _ in range(2)]
    wait_for(lambda: "slow to start" in str(worker.get("/readyz")))
    rig.wait_status("finished", *enqueued, timeout=60)
    assert "had not started after 30 s" in worker.log


def test_entering_a_lifespan_is_not_idling(rig, queue):
    enqueued = [queue.enqueue(jobs.note, "job") for _ in range(2)]
    flags = ("--lifespan", f"{APP}:slow", "--max-jobs-per-process", 1, "--max-idle-time", 1)
    assert rig.command("worker", *flags).exit_code() == 0
    assert all(job.is_finished for job in enqueued)


@pytest.mark.parametrize("name", ["never_enters", "never_leaves"])
def test_a_lifespan_that_hangs_does_not_outlast_the_grace_period(rig, journal, name):
    worker = rig.command("worker", "--lifespan", f"{APP}:{name}", "--grace-period", 2)
    wait_for(lambda: journal.entries("enter") or "Worker ready" in worker.log)
    worker.stop()
    assert "Killing job process" in worker.log
    assert ("before its --lifespan and exit handlers had ended" in worker.log) == (name == "never_leaves")
    assert "interrupting" not in worker.log


def test_a_wsgi_app_is_told_where_it_belongs():
    with pytest.raises(TypeError, match="a WSGI app has no lifespan"):
        as_lifespan("app", Flask("shop"))
