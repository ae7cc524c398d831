"""Wherever a job waits, every command agrees on it, and an id that is used again starts clean."""

import os
import signal
from datetime import timedelta

import pytest
import rq

from places import app
from places.clocks import recover_dead_workers
from support import jobs
from support.waiting import wait_for

DAY = timedelta(days=1)
each_queue_class = pytest.mark.parametrize("queue_class", app.QUEUE_CLASSES)


@pytest.fixture
def limited(queue):
    """50 jobs, of which RQ's rate limit lets two onto the queue."""
    limit = rq.RateLimit(key="api", concurrency=2)
    return [queue.enqueue(jobs.gated, str(number), rate_limit=limit) for number in range(50)]


@pytest.mark.newest_rq
def test_jobs_in_rqs_rate_limit_are_listed_and_counted_as_waiting(limited, listed, ask):
    assert listed() == sorted(("waiting", job.id) for job in limited)
    assert ask("info")["queues"]["default"]["waiting"] == 50


@pytest.mark.newest_rq
def test_jobs_in_rqs_rate_limit_count_as_held_for_scaling(rig, journal, limited):
    rig.worker("--concurrency", 4)
    journal.wait("start", count=2)

    load = rig.timer("default", http=True).get("/load")[1]["queues"]["default"]

    assert (load["running"], load["waiting"], load["rateLimited"]) == (2, 0, 48)


@pytest.mark.newest_rq
@pytest.mark.parametrize(
    "command", [("cancel", "--all"), ("delete", "--state", "waiting"), ("empty", "default")], ids=" ".join
)
def test_jobs_in_rqs_rate_limit_are_withdrawn_with_the_others(rig, journal, limited, ask, listed, command):
    assert ask(*command, "--yes")["changed"] == 50
    journal.open()
    rig.burst()
    assert (journal.names("start"), listed("--state", "waiting")) == ([], [])


def crash(journal, *, at_start):
    os.kill(journal.wait("start", count=at_start)[-1].pid, signal.SIGKILL)


@pytest.fixture
def suspect(rig, queue, journal):
    """A job that has crashed twice. It waits because another such job has the worker's spare process."""
    both = [queue.enqueue(jobs.gated, name, job_id=name) for name in "ab"]
    rig.worker("--concurrency", 2)
    crash(journal, at_start=2)
    crash(journal, at_start=4)
    alone = journal.wait("start", count=5)[-1].name
    wait_for(lambda: rig.redis.exists("rq:dq:v1:suspects:default"))
    return next(job for job in both if job.id != alone)


def test_a_job_that_waits_for_a_process_of_its_own_is_listed_as_waiting(suspect, listed, ask):
    assert listed("--state", "waiting") == [("waiting", suspect.id)]
    assert ask("info")["queues"]["default"]["waiting"] == 1


def test_a_job_that_waits_for_a_process_of_its_own_can_be_rescheduled(rig, queue, journal, suspect, listed):
    queue.reschedule(suspect, DAY)

    journal.open()
    rig.wait_status("finished", queue.enqueue(jobs.note, "behind"))
    assert listed("--state", "waiting", "--state", "scheduled") == [("scheduled", suspect.id)]
    assert len(journal.entries("start", suspect.id)) == 2


@each_queue_class
def test_the_entry_of_an_expired_job_does_not_start_a_later_job_with_its_id(rig, queue, journal, queue_class):
    producer = app.QUEUE_CLASSES[queue_class](connection=rig.redis)
    expired = producer.enqueue(jobs.note, "expired", job_id="x", ttl=1)
    wait_for(lambda: not rig.redis.exists(expired.key))
    producer.enqueue_in(DAY, jobs.note, "tomorrow", job_id="x")

    rig.burst()
    assert journal.names("start") == []

    queue.reschedule("x", timedelta(0))
    rig.burst("--with-timer")
    assert journal.names("start") == ["tomorrow"]


@each_queue_class
def test_a_job_that_enqueues_its_own_id_goes_last_on_a_queue_with_keys(rig, queue, journal, queue_class):
    queue.with_key("tenant").enqueue(jobs.identity, 0)
    queue.enqueue(app.enqueue_itself, "again", 5, queue_class)
    queue.enqueue(jobs.note, "behind")

    rig.burst()

    assert journal.names("start") == ["again", "behind", *["again"] * 4]


@each_queue_class
def test_a_new_job_does_not_inherit_the_crashes_of_a_canceled_one(rig, queue, journal, queue_class):
    queue.enqueue(jobs.gated, "old", job_id="x")
    rig.worker()
    crash(journal, at_start=1)
    journal.wait("start", count=2)
    queue.pause()
    crash(journal, at_start=2)
    rig.wait_status("queued", queue.fetch_job("x"))
    queue.cancel("x")

    new = app.QUEUE_CLASSES[queue_class](connection=rig.redis).enqueue(jobs.gated, "new", job_id="x")
    queue.resume()
    crash(journal, at_start=3)  # a third crash would fail it
    journal.open()

    wait_for(lambda: new.get_status() in ("finished", "failed"))
    assert new.get_status() == "finished"


@pytest.mark.parametrize("unique", [pytest.param(True, marks=pytest.mark.newest_rq), False])
def test_the_id_of_a_canceled_job_can_be_booked_again_and_is_then_in_one_state(queue, listed, unique):
    options = {"job_id": "x"} | ({"unique": True} if unique else {})
    queue.enqueue_in(DAY, jobs.note, "first", **options)
    queue.cancel("x")

    queue.enqueue_in(DAY, jobs.note, "second", **options)

    assert listed() == [("scheduled", "x")]
    assert (queue.fetch_job("x").args, queue.canceled_job_registry.count) == (("second",), 0)


def test_the_failure_of_a_job_that_has_booked_its_own_id_is_counted_though_it_had_retries(rig, queue, ask):
    queue.enqueue(app.book_next_run, "a", "ours", fails=True, job_id="x", retry=rq.Retry(2))

    rig.burst()

    assert [group["last_job"] for group in ask("errors")["groups"]] == ["x"]


@each_queue_class
def test_the_failures_of_a_job_that_has_booked_its_own_id_are_shown(rig, queue, run, ask, queue_class):
    job = queue.enqueue(app.book_next_run, "a", queue_class, fails=True, job_id="x")
    rig.burst()
    queue.reschedule(job, timedelta(0))
    rig.burst("--with-timer")

    story = run("show", "x")
    assert "run 1 went wrong" in story
    assert "run 2 went wrong" in story
    groups = ask("errors")["groups"]
    assert [(group["last_job"], "run 2 went wrong" in group["last_error"]) for group in groups] == [
        ("x", True)
    ]
    assert (job.get_status(), queue.scheduled_job_registry.get_job_ids()) == ("scheduled", ["x"])


@each_queue_class
def test_a_good_run_that_has_booked_its_own_id_logs_no_warning(rig, queue, queue_class):
    job = queue.enqueue(app.book_next_run, "a", queue_class, fails=False, job_id="books-itself")

    log = rig.burst().log

    assert [line for line in log.splitlines() if "WARNING" in line and job.id in line] == []
    assert job.get_status() == "scheduled"


def test_nothing_stays_of_a_job_that_saves_its_meta_after_it_was_deleted(rig, queue, journal):
    job = queue.enqueue(app.save_meta_at_the_gate, "a", job_id="deleted")
    worker = rig.worker()
    journal.wait("start")

    job.delete()
    journal.open()
    worker.stop()

    assert journal.names("end") == ["a"]
    assert rig.redis.keys("*deleted*") == []


def test_a_scheduled_job_runs_after_rq_has_deleted_its_queue(rig, queue):
    job = queue.enqueue_in(timedelta(milliseconds=1), jobs.note, "a")
    rig.stock_queue().delete()

    rig.worker()
    rig.timer()

    rig.wait_status("finished", job, timeout=15)


def test_keyed_jobs_are_listed_after_rq_has_deleted_their_queue(rig, queue, listed):
    queue.limit(rate="1/d")
    first, second = (queue.with_key("tenant").enqueue(jobs.note, name) for name in "ab")
    rig.worker("--with-timer")
    rig.wait_status("finished", first)

    rig.stock_queue().delete()

    wait_for(lambda: listed("--state", "waiting") == [("waiting", second.id)])


def test_a_job_that_is_stopped_after_its_worker_has_died_ends_as_stopped(rig, queue, journal, console):
    job = queue.enqueue(jobs.gated, "a", on_stopped=rq.Callback(jobs.on_stopped))
    worker = rig.worker()
    journal.wait("start")
    worker.kill()

    change = console.request("POST", "/changes/matching", {"action": "stop", "state": "running"})
    page = change.headers["Location"]
    wait_for(lambda: "/confirm" in console.request("GET", page).text)
    console.request("POST", f"{page}/confirm")
    wait_for(lambda: console.process.log.count("1 job") == 2)  # before the change, and after it
    recover_dead_workers(rig)
    journal.open()
    rig.burst()

    assert (job.get_status(), journal.names("start")) == ("stopped", ["a"])
    assert journal.names("stopped callback") == [job.id]
