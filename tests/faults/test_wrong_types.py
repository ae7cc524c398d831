"""Keys that hold another type than RQ keeps there, as when an app shares the database."""

import json
import os
import signal
from datetime import timedelta

import pytest
from rq import Retry

from faults.checks import assert_blames_key, has_ended, kill_whole, lapse_leases
from support import jobs
from support.waiting import wait_for

SOON = timedelta(milliseconds=50)
OTHER = "rq:queue:other"


@pytest.fixture
def other(rig):
    return rig.stock_queue("other")


def assert_runs_once_the_key_is_deleted(rig, job, runs=1):
    rig.redis.delete(OTHER)
    rig.worker("other", "--with-timer")
    rig.wait_status("finished", job)
    assert len(rig.journal.entries("start", job.args[0])) == runs


@pytest.mark.parametrize("queues", [("default", "other"), ("other", "default")], ids=" ".join)
def test_a_queue_of_the_wrong_type_costs_another_queue_no_job(rig, queue, journal, queues):
    rig.redis.set(OTHER, "x")
    waiting = [queue.enqueue(jobs.note, str(number)) for number in range(5)]
    worker = rig.worker(*queues, "--concurrency", 10)

    rig.wait_status("finished", *waiting)
    rig.wait_for_renewal()  # by now it waits on both queues
    rig.wait_status("finished", queue.enqueue(jobs.note, "5"))

    assert sorted(journal.names("start")) == list("012345")
    assert_blames_key(worker, OTHER)


@pytest.mark.parametrize(
    ("key", "function", "options"),
    [
        ("rq:finished:other", jobs.note, {}),
        ("rq:results:victim", jobs.note, {}),
        ("rq:results:victim", jobs.fail, {}),
        ("rq:failed:other", jobs.fail, {}),
        ("rq:scheduled:other", jobs.fail, {"retry": Retry(1, 60)}),
    ],
    ids=["finished", "results of a success", "results of a failure", "failed", "scheduled"],
)
def test_a_job_whose_outcome_meets_a_wrong_type_fails_alone(
    rig, queue, other, journal, key, function, options
):
    victim = other.enqueue(function, "victim", job_id="victim", **options)
    neighbours = [queue.enqueue(jobs.note, str(number)) for number in range(8)]
    rig.redis.set(key, "x")
    worker = rig.worker("other", "default", "--concurrency", 4)

    rig.wait_status("failed", victim)
    rig.wait_status("finished", *neighbours)
    worker.stop()

    assert sorted(journal.names("start")) == [*"01234567", "victim"]
    assert_blames_key(worker, key)
    assert rig.leftovers() == []


@pytest.mark.parametrize(
    "key",
    ["rq:wip:other", "rq:executions:victim", "rq:job:victim:dependents", "rq:dq:v1:verdicts:other"],
)
def test_a_wrong_type_on_one_jobs_way_stops_no_other_and_loses_none(rig, queue, other, journal, key):
    victim = other.enqueue(jobs.note, "victim", job_id="victim")
    neighbours = [queue.enqueue(jobs.note, str(number)) for number in range(8)]
    rig.redis.set(key, "x")
    worker = rig.worker("other", "default", "--concurrency", 4, "--with-timer")

    rig.wait_status("finished", *neighbours)
    assert_blames_key(worker, key)
    rig.redis.delete(key)

    wait_for(lambda: has_ended(victim), message="the job has not ended")
    names = journal.names("start")
    assert len(names) == len(set(names))


def test_a_running_job_whose_own_key_is_overwritten_stops_no_other(rig, queue, journal):
    victim = queue.enqueue(jobs.gated, "victim")
    behind = queue.enqueue(jobs.note, "behind")
    worker = rig.worker()
    journal.wait("start")
    rig.redis.set(victim.key, "x")
    journal.open()

    rig.wait_status("finished", behind)
    worker.stop()

    assert_blames_key(worker, victim.key)
    assert rig.leftovers() == []


def test_a_dependent_whose_key_has_the_wrong_type_holds_up_neither_parent_nor_sibling(rig, queue):
    parent = queue.enqueue(jobs.note, "parent")
    victim, sibling = (queue.enqueue(jobs.note, name, depends_on=parent) for name in ("victim", "sibling"))
    rig.redis.set(victim.key, "x")
    worker = rig.worker()
    rig.wait_status("finished", parent, sibling)
    assert "Redis is unavailable" not in worker.log


@pytest.mark.parametrize(
    "key",
    ["rq:dq:v1:stats:default", "rq:workers", "rq:workers:default", "rq:worker:w", "rq:worker:w:executions"],
)
def test_a_statistics_or_worker_key_of_the_wrong_type_stops_nothing(rig, queue, journal, key):
    rig.redis.set(key, "x")
    running = queue.enqueue(jobs.gated, "running")
    worker = rig.worker("--name", "w")
    journal.wait("start")
    rig.redis.set(key, "x")  # registering may have replaced it
    rig.wait_for_renewal()
    failing, behind = queue.enqueue(jobs.fail, "failing"), queue.enqueue(jobs.note, "behind")
    journal.open()

    rig.wait_status("finished", running, behind)
    rig.wait_status("failed", failing)
    worker.stop()

    assert journal.names("start") == ["running", "failing", "behind"]
    assert "Redis is unavailable" not in worker.log


@pytest.mark.parametrize("key", ["rq:scheduled:other", "rq:finished:other", "rq:scheduler-lock:other"])
def test_a_timer_promotes_on_other_queues_than_one_with_a_wrong_type(rig, queue, key):
    rig.redis.hset(key, "x", "x")
    timer = rig.timer("other", "default")
    for _ in range(3):
        rig.wait_status("queued", queue.enqueue_in(SOON, jobs.note, "due"))
    assert len(queue.job_ids) == 3
    assert_blames_key(timer, key)


def test_a_due_job_outlasts_a_queue_of_the_wrong_type(rig, queue, other):
    victim = other.enqueue_in(timedelta(seconds=-5), jobs.note, "victim")
    neighbour = queue.enqueue_in(timedelta(seconds=-5), jobs.note, "neighbour")
    rig.redis.set(OTHER, "x")
    timer = rig.timer("default", "other")

    later = queue.enqueue_in(SOON, jobs.note, "later")
    wait_for(lambda: queue.job_ids == [neighbour.id, later.id], message="they are not queued once each")

    assert_blames_key(timer, OTHER)
    assert_runs_once_the_key_is_deleted(rig, victim)


def test_a_dependent_outlasts_a_queue_of_the_wrong_type(rig, queue, other):
    parent = queue.enqueue(jobs.note, "parent")
    victim = other.enqueue(jobs.note, "victim", depends_on=parent)
    sibling = queue.enqueue(jobs.note, "sibling", depends_on=parent)
    rig.redis.set(OTHER, "x")
    worker = rig.worker()

    rig.wait_status("finished", parent, sibling)

    assert_blames_key(worker, OTHER)
    assert_runs_once_the_key_is_deleted(rig, victim)


@pytest.mark.parametrize("killed", ["process", "worker"])
def test_a_job_that_is_handed_back_outlasts_a_queue_of_the_wrong_type(rig, queue, other, journal, killed):
    victim, neighbour = other.enqueue(jobs.gated, "victim"), queue.enqueue(jobs.gated, "neighbour")
    rescuer = worker = rig.worker("default", "other", "--concurrency", 2)
    start = journal.wait("start", count=2)[0]
    rig.redis.set(OTHER, "x")

    if killed == "process":
        os.kill(start.pid, signal.SIGKILL)
    else:
        kill_whole(worker)
        rescuer = rig.timer("default")
        lapse_leases(rig)
        rig.worker()
    journal.wait("start", "neighbour", count=2)
    journal.open()

    rig.wait_status("finished", neighbour)
    assert_blames_key(rescuer, OTHER)
    assert_runs_once_the_key_is_deleted(rig, victim, runs=2)


def test_a_schedule_for_a_queue_of_the_wrong_type_stops_no_other(rig, queue, other):
    tick = {"every": "1s", "func": "support.jobs.note", "args": ["tick"]}
    schedules = rig.folder / "schedules.json"
    schedules.write_text(json.dumps([tick | {"name": "a", "queue": "other"}, tick | {"name": "b"}]))
    rig.redis.set(OTHER, "x")
    timer = rig.timer("default", "other", "--schedules", schedules)

    wait_for(lambda: queue.count >= 2, message="the other schedule has not fired twice")
    assert_blames_key(timer, OTHER)
    rig.redis.delete(OTHER)

    wait_for(lambda: other.count, message="the schedule has not fired")


def test_the_load_of_other_queues_is_reported_beside_keys_of_the_wrong_type(rig, queue):
    kinds = ("queue", "scheduled", "wip", "dq:v1:stats")
    for number, kind in enumerate(kinds):
        rig.redis.set(f"rq:{kind}:other-{number}", "x")
    queue.enqueue(jobs.note, "waiting")
    timer = rig.timer(*(f"other-{number}" for number in range(len(kinds))), "default", http=True)

    status, load = timer.get("/load")

    assert status == 200, load
    assert load["queues"]["default"]["waiting"] == 1
    assert "rq_delayed_redis_up 1" in timer.get("/metrics", lambda reply: reply.read().decode())[1]
    assert "Redis is unavailable" not in timer.log


def test_a_retry_that_a_job_class_writes_fails_visibly_if_it_cannot_be_scheduled(rig, queue):
    job = queue.enqueue(jobs.fail, "bad", retry=Retry(1, 60))
    rig.redis.set("rq:scheduled:default", "x")
    rig.burst("--job-class", "support.apps.StampingJob")
    assert job.get_status() == "failed"
    assert "rq:scheduled:default" in job.latest_result().exc_string


def test_a_job_whose_outcome_is_rejected_fails_before_the_next_job_runs(rig, queue, journal):
    job, _ = queue.enqueue(jobs.note, "rejected"), queue.enqueue(jobs.gated, "next")
    rig.redis.set("rq:finished:default", "x")
    rig.worker()
    journal.wait("start", "next")
    assert job.get_status() == "failed"
