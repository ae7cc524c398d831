"""What other producers leave in Redis, and names as people type them, are shown and harm nothing."""

import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from support import jobs

LATIN_1 = b"caf\xe9"
ODD = os.fsdecode(LATIN_1)
SHOWN = r"caf\udce9"


@pytest.fixture
def run(rig):
    def run(*args, zone="Pacific/Auckland", code=0):
        process = rig.command(*args, env={"TZ": zone, "PYTHONIOENCODING": "utf-8:strict"})
        assert process.exit_code() == code
        return process.log

    return run


def schedule_raw(rig, queue, job_id, score, function=jobs.note, argument="odd"):
    """As a producer whose connection has another encoding would."""
    job = rig.stock_queue().create_job(function, [argument], status="scheduled")
    rig.redis.hset(b"rq:job:" + job_id, mapping=job.to_dict() | {"origin": queue, "description": LATIN_1})
    rig.redis.sadd("rq:queues", b"rq:queue:" + queue)
    rig.redis.zadd(b"rq:scheduled:" + queue, {job_id: score})


def status_of(rig, job_id):
    return rig.redis.hget(b"rq:job:" + job_id, "status")


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "America/Adak"])
def test_jobs_that_are_parked_at_the_ends_of_time_are_shown(rig, queue, run, zone):
    rig.stock_queue().enqueue_at(datetime.max.replace(tzinfo=UTC), jobs.note, job_id="parked")
    assert "9999-12-31" in run("info", zone=zone)
    queue.enqueue_at(datetime.min.replace(tzinfo=UTC), jobs.note, job_id="first")
    queue.enqueue_at(datetime.max.replace(tzinfo=UTC), jobs.note, job_id="precise")
    queue.enqueue_at(datetime.max, jobs.note, job_id="naive")  # noqa: DTZ901
    schedule_raw(rig, b"default", b"endless", "+inf")
    listed = {job["id"]: job["time"] for job in json.loads(run("jobs", "--json", zone=zone))["jobs"]}
    assert listed.pop("first").startswith("0001-01-01")
    assert {name: time[:10] for name, time in listed.items()} == dict.fromkeys(
        ["parked", "precise", "naive", "endless"], "9999-12-31"
    )
    assert queue.scheduled_job_registry.get_scheduled_time(queue.fetch_job("precise")).year == 9999


def test_a_name_that_is_not_utf_8_is_shown(rig, run):
    schedule_raw(rig, LATIN_1, LATIN_1, 2e9)
    assert SHOWN in run("info")
    assert run("jobs").count(SHOWN) == 3
    assert json.loads(run("jobs", "--json", "--queue", ODD))["jobs"][0]["id"] == ODD
    assert SHOWN in run("reschedule", ODD, "--in", "1h")
    assert SHOWN in run("show", ODD)
    assert "is canceled" in run("cancel", ODD)


def test_a_name_that_is_not_utf_8_stops_no_timer_and_no_worker(rig, queue, run):
    schedule_raw(rig, LATIN_1, b"on-odd-queue", 1)
    schedule_raw(rig, b"default", LATIN_1, 1)
    schedule_raw(rig, b"default", LATIN_1 + b"-fails", 1, jobs.fail, os.urandom(100_000))
    schedule_raw(rig, b"default", b"always-due", "-inf")
    timer, worker = rig.timer(http=True), rig.worker()
    rig.wait_status("finished", queue.enqueue_in(timedelta(milliseconds=300), jobs.note, "after"))
    ended = [status_of(rig, each) for each in (b"on-odd-queue", LATIN_1, LATIN_1 + b"-fails", b"always-due")]
    assert ended == [b"queued", b"finished", b"failed", b"finished"]
    assert timer.get("/load")[1]["queues"][ODD]["waiting"] == 1
    assert b'{queue="caf\\\\xe9",state="waiting"} 1' in timer.get("/metrics", lambda reply: reply.read())[1]
    worker.stop()
    assert "Redis is unavailable" not in worker.log
    assert "Requeued 1 job" in run("requeue", "--all", "--yes")
    assert rig.leftovers() == []
    timer.stop()


@pytest.mark.parametrize(
    "command", [["worker", "--burst"], ["worker", "--name"], ["enqueue", "a.b", "--queue"]]
)
def test_a_name_that_is_typed_in_another_encoding_is_refused_in_one_line(rig, command):
    process = rig.command(*command, ODD)
    assert process.exit_code() != 0
    [line] = process.log.splitlines()
    assert "is not UTF-8" in line


@pytest.mark.parametrize(
    ("args", "config"),
    [(["high,default"], ""), ([], "QUEUES = ['high,default']"), ([], "QUEUES = 'high default'")],
)
def test_a_list_that_is_typed_as_one_name_gets_a_warning(rig, args, config):
    (rig.folder / "settings.py").write_text(config)
    assert rig.burst("-c", "settings", *args).log.count("is one queue") == 1
