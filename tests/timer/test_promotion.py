import math
import random
import time
from datetime import UTC, datetime, timedelta

import pytest

from rq_delayed import DelayedQueue
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.bundling import STORE
from rq_delayed.store.jobs.promotion import promote
from rq_delayed.store.leases.recovery import recover
from rq_delayed.store.session import Session
from support import jobs
from support.waiting import wait_for

PAST = timedelta(seconds=-5)


@pytest.fixture
def session(rig):
    return Session(rig.redis, Trouble())


def test_jobs_from_stock_rq_run_and_none_is_early(rig, journal):
    rig.worker("--with-timer", "--concurrency", 4)
    queue, due, scheduled = rig.stock_queue(), {}, []
    for number in range(40):
        delay = timedelta(seconds=0.5 + number / 20)
        due[str(number)] = time.time() + delay.total_seconds()
        scheduled.append(queue.enqueue_in(delay, jobs.note, str(number)))

    rig.wait_status("finished", *scheduled)

    assert [job.return_value() for job in scheduled] == list(due)
    assert [entry.name for entry in journal.entries("start") if entry.time < due[entry.name]] == []


def test_several_timers_promote_each_job_once_in_order_and_never_early(rig, queue):
    for _ in range(3):
        rig.timer()
    start = datetime.now(UTC) + timedelta(seconds=2)
    due = {f"job-{n:03}": start + timedelta(milliseconds=3 * n) for n in range(500)}
    with rig.redis.pipeline() as pipeline:
        for job_id in random.sample(list(due), len(due)):
            queue.enqueue_at(due[job_id], jobs.note, "a", job_id=job_id, pipeline=pipeline)
        pipeline.execute()

    wait_for(lambda: queue.scheduled_job_registry.count == 0)

    assert queue.job_ids == list(due)
    for job in queue.jobs:
        assert job.get_status(refresh=False) == "queued"
        assert due[job.id] <= job.enqueued_at <= datetime.now(UTC)


def test_a_whole_second_score_waits_out_its_second_and_holds_up_nothing_behind_it(rig, queue, session):
    def promoted_within_one_second():
        rig.redis.flushall()
        second = math.floor(time.time())
        rig.stock_queue().enqueue_at(datetime.fromtimestamp(second + 0.999, UTC), jobs.note, job_id="stock")
        queue.enqueue_at(datetime.fromtimestamp(second, UTC), jobs.note, job_id="ours")
        promote(session, ["default"])
        return time.time() < second + 1

    wait_for(promoted_within_one_second)
    assert queue.job_ids == ["ours"]
    wait_for(lambda: promote(session, ["default"]).promoted)
    assert queue.job_ids == ["ours", "stock"]


def test_ttl_starts_when_the_job_is_due(rig, queue, session):
    job = queue.enqueue_in(PAST, jobs.note, ttl=100)
    assert rig.redis.ttl(job.key) == -1
    promote(session, ["default"])
    assert 0 < rig.redis.ttl(job.key) <= 100


def test_at_front_goes_ahead_of_waiting_jobs(queue, session):
    queue.enqueue(jobs.note, job_id="waiting")
    queue.enqueue_in(PAST, jobs.note, job_id="back")
    queue.enqueue_in(PAST, jobs.note, job_id="front", at_front=True)
    promote(session, ["default"])
    assert queue.job_ids == ["front", "waiting", "back"]


def test_ids_without_a_job_are_dropped_and_stop_no_other(rig, queue, session):
    for job_id in ("gone", "not-a-hash", "good"):
        queue.enqueue_in(PAST, jobs.note, job_id=job_id)
    rig.redis.delete("rq:job:gone")
    rig.redis.set("rq:job:not-a-hash", "x")
    promote(session, ["default"])
    assert (queue.job_ids, queue.scheduled_job_registry.count) == (["good"], 0)
    assert not rig.redis.exists("rq:job:gone")


def test_a_batch_is_bounded_and_asks_to_go_on_at_once(queue, session):
    for _ in range(5):
        queue.enqueue_in(PAST, jobs.note)
    result = promote(session, ["default"], limit=3)
    assert (result.promoted, result.next_in, queue.count) == (3, 0, 3)


def test_a_timer_serves_only_the_queues_named_and_never_reads_a_payload(rig):
    served, other = (DelayedQueue(name, connection=rig.redis) for name in ("ünï: {x} 'q'", "other"))
    left = other.enqueue_in(PAST, jobs.note)
    job = served.enqueue_in(PAST, "no.such.module")
    rig.redis.hset(job.key, mapping={"data": b"garbage", "meta": b"garbage"})
    timer = rig.timer(served.name)
    wait_for(lambda: served.count)
    timer.stop()
    assert left.get_status() == "scheduled"


def test_the_timer_clears_expired_results_from_the_registry_in_small_steps(rig, queue, session):
    registry = queue.finished_job_registry.key
    rig.redis.zadd(registry, {f"old-{number}": number + 1 for number in range(6000)})
    rig.redis.zadd(registry, {"fresh": time.time() + 500, "kept": "+inf"})
    recover(session, "timer", ["default"])
    assert rig.redis.zcard(registry) == 1002
    recover(session, "timer", ["default"])
    assert rig.redis.zrange(registry, 0, -1) == [b"fresh", b"kept"]


def test_the_scripts_write_times_as_rq_does(rig):
    library = (STORE / "jobs" / "timestamp.lua").read_text()
    script = f"local clock = ARGV\n{library}"
    leap_day = datetime(2028, 2, 29, 23, 59, 59, 7, UTC)
    moments = [leap_day + timedelta(days=days, seconds=days * 61) for days in range(-800, 800)]
    for moment in [*moments, datetime(2099, 12, 31, tzinfo=UTC)]:
        written = rig.redis.eval(script, 0, int(moment.timestamp()), moment.microsecond)
        assert written.decode() == moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
