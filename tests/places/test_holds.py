"""Nothing holds jobs back for longer than its cause lasts."""

import os
import time
from datetime import timedelta

import pytest

from places import app
from places.clocks import clock_ahead
from support import jobs
from support.waiting import wait_for

DAY = 86400
MEBIBYTE = 2**20
each_hold = pytest.mark.parametrize("hold", ["key", "queue"])


@pytest.mark.parametrize("change", [("--clear",), ("--per-key", "--rate", "1000/s")], ids=" ".join)
def test_a_change_of_the_limits_frees_every_key(rig, queue, run, change):
    keys = 1500
    run("limit", "default", "--per-key", "--rate", "1/d")
    with rig.redis.pipeline() as pipeline:
        for key in range(keys):
            two = [queue.prepare_data("asyncio.sleep", [0])] * 2
            queue.with_key(key).enqueue_many(two, pipeline=pipeline)
        pipeline.execute()
    rig.worker("--concurrency", 100, "--with-timer")
    wait_for(lambda: rig.redis.zcard("rq:finished:default") == keys, 60)

    run("limit", "default", *change)

    wait_for(lambda: rig.redis.zcard("rq:finished:default") == 2 * keys, message="some keys still wait")


@each_hold
def test_a_snoozed_job_is_not_overtaken_while_the_timer_is_late(rig, queue, journal, hold):
    queue.limit(concurrency=1, per_key=True)
    first = queue.with_key("tenant").enqueue(app.snooze_once, "first", 0.1, hold)
    second = queue.with_key("tenant").enqueue(jobs.note, "second")
    rig.redis.set("rq:scheduler-lock:default", "rq-delayed")
    rig.worker()
    rig.wait_status("scheduled", first)
    due = rig.redis.zscore("rq:scheduled:default", first.id)
    wait_for(lambda: time.time() > due + 1)

    rig.timer()

    rig.wait_status("finished", first, second)
    assert journal.names("start") == ["first", "first", "second"]


@each_hold
def test_a_hold_ends_on_time_though_no_timer_runs(rig, queue, journal, hold):
    queue.with_key("tenant").enqueue(app.snooze_once, "first", 0.1, hold)
    queue.with_key("tenant").enqueue(jobs.note, "second")

    rig.burst()

    assert journal.names("start") == ["first", "first", "second"]


@each_hold
@pytest.mark.parametrize("move", ["reschedule", "cancel", "delete", "rq's cancel", "rq's delete"])
def test_a_hold_ends_when_its_job_is_moved(rig, queue, run, hold, move):
    holder = queue.with_key("tenant").enqueue(app.snooze_once, "holder", DAY, hold)
    held = queue.with_key("tenant").enqueue(jobs.note, "held")
    rig.worker("--with-timer")
    rig.wait_status("scheduled", holder)
    assert held.get_status() == "queued"

    {
        "reschedule": lambda: queue.reschedule(holder, timedelta(0)),
        "cancel": lambda: queue.cancel(holder),
        "delete": lambda: run("delete", holder.id),
        "rq's cancel": holder.cancel,
        "rq's delete": holder.delete,
    }[move]()

    rig.wait_status("finished", held, timeout=10)


def test_a_hold_that_was_ended_by_hand_does_not_come_back_with_another_keys_hold(rig, queue):
    rig.worker()
    rig.wait_status("scheduled", queue.with_key("resumed").enqueue(app.snooze_once, "a", DAY, "key"))
    queue.resume()

    rig.wait_status("scheduled", queue.with_key("other").enqueue(app.snooze_once, "b", DAY, "key"))

    rig.wait_status("finished", queue.with_key("resumed").enqueue(jobs.note, "c"), timeout=10)


@pytest.mark.parametrize("per_key", [False, True], ids=["queue", "key"])
def test_a_rate_waits_one_interval_at_most_after_the_clock_steps_back(rig, queue, per_key):
    queue.limit(rate="1/s", per_key=per_key)
    before = queue.with_key("tenant").enqueue(jobs.note, "before")
    ahead = rig.worker(*clock_ahead(rig, 3600))
    rig.wait_status("finished", before)
    ahead.stop()

    after = queue.with_key("tenant").enqueue(jobs.note, "after")
    rig.worker()

    rig.wait_status("finished", after, timeout=10)


def test_round_robin_holds_while_a_job_waits_for_newer_code(rig, journal):
    options = "a", "b", "--wait-for-code", "10m", "--dequeue-strategy", "round_robin", "--concurrency", 8
    rig.stock_queue("a").enqueue("not_deployed_yet.work")
    assert "can't be imported here" in rig.burst(*options).log
    for name in "ab" * 10:
        rig.stock_queue(name).enqueue(jobs.gated, name)

    rig.worker(*options)

    assert "".join(sorted(entry.name for entry in journal.wait("start", count=8))) == "aaaabbbb"


def fill_up(rig, *, over):
    """Lowers maxmemory to that many bytes under what Redis uses, and returns it."""
    limit = rig.redis.info("memory")["used_memory"] - over
    rig.redis.config_set("maxmemory", limit)
    return limit


def test_a_full_redis_drains_and_keeps_small_results(rig, queue):
    backlog = [queue.enqueue(len, os.urandom(20_000)) for _ in range(50)]
    fill_up(rig, over=MEBIBYTE // 2)

    rig.worker("--concurrency", 4)

    rig.wait_status("finished", *backlog, timeout=10)
    assert [job.return_value() for job in backlog] == [20_000] * 50


@pytest.mark.parametrize("size", [20_000, 500_000], ids=["small", "large"])
def test_a_full_redis_overshoots_by_a_bounded_amount_and_the_log_names_what_was_not_kept(
    rig, queue, journal, size
):
    count = 24 * MEBIBYTE // size
    backlog = queue.enqueue_many([queue.prepare_data(app.return_bytes, ["a", size])] * count)
    rig.redis.set("the app's own", os.urandom(4 * MEBIBYTE))
    limit = fill_up(rig, over=2 * MEBIBYTE)

    worker = rig.worker("--concurrency", 4)
    journal.wait("start", timeout=10)
    wait_for(
        lambda: len(journal.entries("end")) >= count, 90, interval=0.5
    )  # a stop hands back unstarted jobs
    worker.stop()

    assert len(journal.entries("end")) == count
    # Not `used_memory`, which has up to 10 MiB of Lua's garbage until later scripts collect it.
    assert sum(rig.redis.memory_usage(key) or 0 for key in rig.redis.scan_iter()) < limit + 12 * MEBIBYTE
    unkept = [job.id for job in backlog if not rig.redis.exists(job.key)]
    assert 0 < len(unkept) == int(rig.redis.hget("rq:dq:v1:stats:default", "unkept"))
    assert any(unkept[0] in line for line in worker.log.splitlines() if "WARNING" in line)


def test_a_job_that_waits_for_room_holds_up_no_other(rig, queue):
    for _ in range(9):
        queue.enqueue(app.return_bytes, "uses the allowance", MEBIBYTE)
    forever = queue.enqueue(len, "", result_ttl=-1)
    behind = [queue.enqueue(len, os.urandom(MEBIBYTE), result_ttl=0) for _ in range(20)]
    fill_up(rig, over=MEBIBYTE // 2)

    rig.worker()

    wait_for(lambda: not rig.redis.exists(*[job.key for job in behind]))
    rig.wait_status("finished", forever)
