"""What `set_schedule` takes and refuses, and what its runs are."""

import asyncio
import hmac
import os
import pickle
import zlib
from datetime import UTC, date

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry as Resend
from rq import Callback, Retry, get_current_job

from rq_delayed import AsyncDelayedQueue, DelayedQueue, Snooze
from rq_delayed.testing import TestWorker
from schedules.stage import DAY, HOUR, MINUTE, NOON, due_of
from support import jobs
from support.proxy import Cut, Proxy


class Compressed:
    dumps = staticmethod(lambda value: zlib.compress(pickle.dumps(value)))
    loads = staticmethod(lambda stored: pickle.loads(zlib.decompress(stored)))


class Signed:
    @staticmethod
    def dumps(value):
        return hmac.digest(b"key", pickle.dumps(value), "sha256") + pickle.dumps(value)

    @staticmethod
    def loads(stored):
        assert hmac.digest(b"key", stored[32:], "sha256") == stored[:32]
        return pickle.loads(stored[32:])


def own_meta(*args):
    return get_current_job().meta, list(args)


def end_as(way):
    if way == "snooze":
        raise Snooze(600)
    if way == "fail":
        raise ValueError(way)


def test_a_run_is_the_job_that_enqueue_makes_with_every_option(stage):
    options = {
        "args": [b"\x00\xff", {"é": 2**70}],
        "kwargs": {"when": NOON},
        "retry": Retry(2, [60, 600]),
        "result_ttl": -1,
        "failure_ttl": 77,
        "ttl": 900,
        "description": "A ✓",
        "meta": {"team": ("a", 1)},
        "on_success": Callback("a.b", timeout=9),
        "on_failure": Callback(jobs.note),
    }
    queue = stage.queue.with_key("tenant 1")
    plain = queue.enqueue(jobs.note, job_timeout=300, **options)
    made = queue.set_schedule("s", jobs.note, every=HOUR, timeout="5m", at_front=True, **options)

    stage.wait(HOUR)
    stage.fire()

    found = queue.get_schedule("s")
    run, expected = (stage.redis.hgetall(f"rq:job:{each}") for each in (found.last_job_id, plain.id))
    assert pickle.loads(run[b"meta"]) == {
        "team": ("a", 1),
        "schedule": "s",
        "due": "2030-01-04T13:00:00.000Z",
    }
    assert run[b"dq:v1:key"].endswith(b" tenant 1")
    same = {name for name, value in expected.items() if value} - {
        b"created_at",
        b"enqueued_at",
        b"meta",
        b"dq:v1:key",
    }
    assert {name: run.get(name) for name in same} == {name: expected[name] for name in same}
    assert stage.redis.lrange("rq:queue:default", 0, 0) == [found.last_job_id.encode()]
    assert 0 < stage.redis.ttl(f"rq:job:{found.last_job_id}") <= 900
    assert found.last_job_id.startswith("s-20300104T130000Z-")
    for each in (made, found):
        assert (each.func, each.every, each.key, each.queue) == (
            "support.jobs.note",
            HOUR,
            "tenant 1",
            "default",
        )
        assert (each.args, each.kwargs, each.job.meta) == (
            options["args"],
            options["kwargs"],
            options["meta"],
        )


@pytest.mark.parametrize("serializer", [None, "json", Compressed, Signed])
def test_a_run_knows_its_schedule_and_due_time_with_any_serializer(rig, serializer):
    queue = DelayedQueue(connection=rig.redis, serializer=serializer)
    declared = {"name": "declared", "every": "1h", "func": "schedules.test_client.own_meta", "meta": {"a": 1}}
    with TestWorker(queue, start=NOON, schedules=[declared]) as worker:
        queue.set_schedule("stored", own_meta, args=["é"], cron="@hourly", meta={"a": "0000-00-00T00:00:00Z"})
        queue.set_schedule("plain", own_meta, every=3599.5)
        results = [run.result for run in worker.advance(HOUR)]

    assert results == [
        ({"schedule": "plain", "due": "2030-01-04T12:59:59.500Z"}, []),
        ({"schedule": "declared", "due": "2030-01-04T13:00:00Z", "a": 1}, []),
        ({"schedule": "stored", "due": "2030-01-04T13:00:00Z", "a": "0000-00-00T00:00:00Z"}, ["é"]),
    ]


@pytest.mark.parametrize(
    ("way", "options", "outcome"),
    [
        ("finish", {"result_ttl": 0}, "finished"),
        ("finish", {"result_ttl": 5}, "finished"),
        ("fail", {"failure_ttl": 5}, "failed"),
        ("fail", {"retry": Retry(1, 600)}, None),
        ("snooze", {}, None),
    ],
)
def test_the_last_outcome_outlasts_its_job_and_no_end_of_a_run_ends_the_schedule(
    queue, way, options, outcome
):
    with TestWorker(queue, start=NOON) as worker:
        queue.set_schedule("s", end_as, args=[way], every=DAY, **options)
        worker.advance(DAY + MINUTE)
        found = queue.get_schedule("s")
        assert (found.last_run, found.last_outcome, found.next_run) == (NOON + DAY, outcome, NOON + 2 * DAY)
        assert bool(queue.fetch_job(found.last_job_id)) == (outcome is None)


def test_an_older_run_that_ends_late_does_not_replace_the_newer_ones_outcome(queue):
    with TestWorker(queue, start=NOON) as worker:
        queue.set_schedule("s", end_as, args=["fail"], every=HOUR, retry=Retry(1, 4000))
        worker.advance(HOUR)
        queue.set_schedule("s", end_as, args=["finish"], every=HOUR, result_ttl=0)
        assert [run.status for run in worker.advance(minutes=90)] == ["finished", "failed"]
        assert queue.get_schedule("s").last_outcome == "finished"


def test_a_pause_and_a_keys_limit_hold_for_the_runs(queue):
    with TestWorker(queue, start=NOON) as worker:
        for name in "abc":
            queue.with_key("slow" if name != "c" else "other").set_schedule(
                name, end_as, args=[name], every=DAY
            )
        queue.limit(rate="1/h", key="slow")
        queue.pause()
        assert (worker.advance(DAY), queue.count) == ([], 3)
        queue.resume()
        assert [run.job_id[0] for run in worker.run()] == ["a", "c"]
        assert [run.job_id[0] for run in worker.advance(HOUR + MINUTE)] == ["b"]


def test_a_listing_has_the_queues_own_by_prefix_and_survives_deletes_on_the_way(stage):
    names = sorted(f"{kind}-{number}" for kind in ("poll", "report") for number in range(300))
    stage.queue.set_schedules([stage.queue.prepare_schedule(name, "a.b", every=60) for name in names])
    stage.other.set_schedule("report-other", "a.b", every=60)

    seen = [
        each.name for each in stage.queue.list_schedules("report-") if stage.queue.delete_schedule(each.name)
    ]

    assert seen == names[300:]
    assert [each.name for each in stage.queue.list_schedules()] == names[:300]
    assert [each.name for each in stage.other.list_schedules(prefix="r")] == ["report-other"]
    assert list(stage.queue.list_schedules("é")) == []


def test_many_are_set_in_one_round_trip_or_none_if_one_is_bad(rig):
    queue = rig.queue
    good = [queue.prepare_schedule(f"s-{number}", "a.b", every=60) for number in range(1000)]
    for bad, cause in (
        ([good[0]], "'s-0' is given twice"),
        ([("s", "a.b")], "must come from prepare_schedule"),
    ):
        with pytest.raises((TypeError, ValueError), match=cause):
            queue.set_schedules(good + bad)
    assert rig.redis.keys() == []

    queue.set_schedules(good)
    assert sum(1 for _ in queue.list_schedules()) == 1000


def test_setting_many_counts_what_each_owed(stage):
    def set_all(every):
        stage.queue.set_schedules(
            stage.queue.prepare_schedule(f"s-{n}", "a.b", every=every + n) for n in range(200)
        )

    set_all(1000)
    stage.wait(40 * MINUTE)
    set_all(5000)
    assert {(each.missed, each.every.total_seconds() >= 5000) for each in stage.queue.list_schedules()} == {
        (2, True)
    }


def test_the_async_client_has_every_call(stage):
    async def use():
        queue = AsyncDelayedQueue(connection=stage.redis).with_key(7)
        assert (await queue.set_schedule("a", jobs.note, every=HOUR)).key == "7"
        await queue.set_schedules([queue.prepare_schedule("b", jobs.note, cron="@daily")])
        await queue.suspend_schedule("a")
        assert (await queue.get_schedule("a")).is_suspended
        job_id = await queue.run_schedule("a", ignore_suspend=True)
        await queue.resume_schedule("a")
        assert await queue.delete_schedule("b")
        return job_id, [(each.name, each.next_run) async for each in queue.list_schedules()]

    job_id, listed = asyncio.run(use())
    assert (stage.queue.job_ids, listed) == ([job_id], [("a", NOON + HOUR)])
    assert due_of(stage.queue.fetch_job(job_id)) == NOON


def test_a_run_by_hand_whose_reply_is_lost_fires_once(rig, queue):
    queue.set_schedule("s", jobs.note, every=DAY)
    first = queue.run_schedule("s")
    replies = []

    def lose_one(data):
        if b"fired" in data and not replies:
            replies.append(data)
            raise Cut

    with Proxy(rig.server.port, on_reply=lose_one) as proxy:
        client = redis.Redis.from_url(
            proxy.url, retry=Resend(NoBackoff(), 3), retry_on_error=[redis.ConnectionError]
        )
        second = DelayedQueue(connection=client).run_schedule("s")

    assert (len(replies), queue.job_ids) == (1, [first, second])


def test_a_run_whose_queue_is_of_the_wrong_type_waits_among_the_delayed_jobs(stage):
    stage.queue.set_schedule("s", jobs.note, args=["a"], every=HOUR)
    stage.redis.set(stage.queue.key, "in the way")
    stage.wait(HOUR)
    stage.fire()
    [job_id] = stage.queue.scheduled_job_registry.get_job_ids(cleanup=False)
    assert (stage.queue.fetch_job(job_id).args, stage.queue.get_schedule("s").last_job_id) == (["a"], job_id)


def test_it_takes_arguments_as_enqueue_does_and_names_a_wrong_serializer(rig, queue):
    made = queue.set_schedule("s", jobs.note, 42, cron="0 9 */2 * MON", time_zone=UTC)
    assert (made.args, made.time_zone) == ([42], "UTC")
    with pytest.raises(TypeError, match="both"):
        queue.set_schedule("s", jobs.note, 42, args=[43], every=5)
    with pytest.raises(ValueError, match="this queue's serializer"):
        DelayedQueue(connection=rig.redis, serializer="json").get_schedule("s").args  # noqa: B018


def test_a_full_redis_refuses_a_new_schedule_and_lets_one_be_suspended_or_deleted(rig, queue):
    queue.set_schedule("s", jobs.note, every=DAY)
    rig.redis.config_set("maxmemory", 1)
    with pytest.raises(redis.ResponseError, match="maxmemory"):
        queue.set_schedule("new", jobs.note, every=DAY)
    queue.suspend_schedule("s")
    assert (queue.get_schedule("s").is_suspended, queue.delete_schedule("s")) == (True, True)


BAD_OPTIONS = [
    ({}, "either cron or every"),
    ({"cron": "* * * * *", "every": 5}, "either cron or every"),
    ({"cron": "61 * * * *"}, "cron: '61 .*' has a bad minute"),
    ({"cron": "0 0 31 2 *"}, "a date that never comes"),
    ({"cron": "*/5 * * * * *"}, 'five fields.*every="30s"'),
    ({"cron": "CRON_TZ=Asia/Tokyo 0 7 * * *"}, 'time_zone="Asia/Tokyo"'),
    ({"cron": "1," * 600 + "1 * * * *"}, "longer than 1,024"),
    ({"cron": 5}, "cron is text"),
    ({"cron": "@daily", "time_zone": "Berlin"}, "time_zone 'Berlin' is unknown"),
    ({"cron": "@daily", "time_zone": "../../etc/passwd"}, "is unknown"),
    ({"every": 60, "time_zone": "UTC"}, "no effect on every"),
    ({"every": 0.5}, "at least 1 s"),
    ({"every": float("nan")}, "within 100 years"),
    ({"every": True}, "a timedelta or a number"),
    ({"every": "weekly"}, "every: 'weekly' is not a duration"),
    ({"every": "0 7 * * *"}, "goes in cron"),
    ({"every": 60, "start": NOON.replace(tzinfo=None)}, "start has no time zone"),
    ({"every": 60, "end": date(2030, 1, 1)}, "end is a datetime, not date"),
    ({"every": 60, "end": NOON.replace(year=9999)}, "years 1971 to 2200"),
    ({"every": 60, "start": NOON, "end": NOON - DAY}, "is before its start"),
    ({"every": 60, "max_runs": 0}, "max_runs is a whole number, at least 1"),
    ({"every": 60, "concurrency_policy": "Replace"}, '"Allow" or "Forbid"'),
    ({"every": 60, "args": 42}, r"args is a list, such as \[42\]"),
    ({"every": 60, "args": [os.urandom(100_001)]}, "the limit is 100,000"),
    ({"every": 60, "meta": {"blob": os.urandom(100_001)}}, "the limit is 100,000"),
    ({"every": 60, "meta": {"due": 1}}, "each run gets its own due"),
    ({"every": 60, "kwargs": {1: 2}}, "each key of kwargs is text"),
    ({"every": 60, "retry": 3}, r"such as Retry\(3\)"),
    ({"every": 60, "timeout": 0}, "timeout must be at least 1 s"),
    ({"every": 60, "job_timeout": 5}, "did you mean timeout"),
    ({"interval": 60}, "did you mean every"),
    ({"every": 60, "customer": 5}, "no option customer: The function's own go in kwargs"),
    ({"every": 60, "func": lambda: None}, "no worker could import"),
    ({"every": 60, "func": "report"}, "no worker could import 'report'"),
    ({"every": 60, "func": None}, "can't be a NoneType"),
    ({"every": 60, "name": "report:42"}, "up to 128 letters, digits, - and _"),
    ({"every": 60, "name": "a" * 129}, "up to 128"),
    ({"every": 60, "name": "a\n"}, "up to 128"),
    ({"every": 60, "name": jobs.note}, "name comes first"),
]


def test_bad_input_is_refused_with_its_cause_and_changes_nothing(rig, queue):
    before = queue.set_schedule("s", jobs.note, every=DAY)
    for options, cause in BAD_OPTIONS:
        with pytest.raises((TypeError, ValueError), match=cause):
            queue.set_schedule(**{"name": "s", "func": jobs.note} | options)
    assert list(queue.list_schedules()) == [before]
