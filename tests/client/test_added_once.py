"""A job that is added runs once, whatever had its id before, and however often its request is sent."""

import asyncio
import os
import re
from contextlib import contextmanager
from datetime import timedelta

import pytest
import redis
import rq
from redis.backoff import NoBackoff
from rq import Retry
from rq.job import Job

from rq_delayed import AsyncDelayedQueue, DelayedQueue, DuplicateJobError
from support import jobs
from support.proxy import Cut, Proxy
from support.waiting import wait_for

NOW, HOUR = timedelta(0), timedelta(hours=1)
LARGE = {"blob": os.urandom(100_000)}


def in_pipeline(add):
    def way(queue, name, **options):
        with queue.connection.pipeline() as pipeline:
            add(queue, name, pipeline=pipeline, **options)
            pipeline.execute()

    return way


def awaited(method, *first):
    def way(queue, name, **options):
        tasks = AsyncDelayedQueue(queue.name, connection=queue.connection)
        asyncio.run(getattr(tasks, method)(*first, jobs.note, name, **options))

    return way


def enqueue(queue, name, **options):
    return queue.enqueue(jobs.note, name, **options)


def enqueue_in(queue, name, **options):
    return queue.enqueue_in(NOW, jobs.note, name, **options)


def many(queue, name, pipeline=None, **options):
    return queue.enqueue_many([queue.prepare_data(jobs.note, [name], **options)], pipeline)


def many_at(queue, name, pipeline=None, **options):
    return queue.enqueue_many_at([(NOW, queue.prepare_data(jobs.note, [name], **options))], pipeline)


def made_elsewhere(queue, name, job_id=None, **options):
    queue.enqueue_job(Job.create(jobs.note, [name], connection=queue.connection, id=job_id, **options))


def having(add, **more):
    return lambda queue, name, **options: add(queue, name, **options | more)


WAYS = {
    "enqueue": enqueue,
    "at_front": having(enqueue, at_front=True),
    "enqueue_job": made_elsewhere,
    "enqueue_in": enqueue_in,
    "many": many,
    "many_at": many_at,
    "keyed": lambda queue, name, **options: enqueue(queue.with_key("k"), name, **options),
    "dependent": having(enqueue, depends_on="parent"),
    "many_dependents": having(many, depends_on="parent"),
    "large": having(enqueue, meta=LARGE),
    "large_later": having(enqueue_in, meta=LARGE),
    "pipeline": in_pipeline(enqueue),
    "pipeline_later": in_pipeline(enqueue_in),
    "pipeline_many": in_pipeline(many),
    "pipeline_many_at": in_pipeline(many_at),
    "pipeline_large": in_pipeline(having(enqueue, meta=LARGE)),
    "async": awaited("enqueue"),
    "async_later": awaited("enqueue_in", NOW),
}
if hasattr(rq, "RateLimit"):  # from rq 3
    WAYS["limited"] = having(enqueue, rate_limit=rq.RateLimit(key="api", concurrency=1))
NEW_IDS_ONLY = {
    "unique": having(enqueue, unique=True, job_id="a"),
    "unique_later": having(enqueue_in, unique=True, job_id="a"),
    "debounce": lambda queue, name, **options: queue.debounce("d", 0, jobs.note, name, **options),
}


@pytest.mark.parametrize("end", ["finished", "failed", "canceled"])
def test_a_job_gets_nothing_from_one_that_has_ended_under_its_id(rig, queue, journal, end):
    function = jobs.fail if end == "failed" else jobs.note
    options = {"ttl": 600, "failure_ttl": 600, "meta": {"old": True}}
    earlier = [queue.enqueue(function, "old", job_id=way, **options) for way in WAYS]
    if end == "canceled":
        for job in earlier:
            queue.cancel(job)
    else:
        rig.burst()
    assert all(rig.redis.ttl(job.key) > 0 for job in earlier)
    queue.enqueue(jobs.identity, None, job_id="parent")

    for way, add in WAYS.items():
        add(queue, way, job_id=way)

    assert [job.id for job in earlier if rig.redis.ttl(job.key) != -1] == []
    anew = Job.fetch_many(list(WAYS), rig.redis)
    assert [job.id for job in anew if job.ttl or job.failure_ttl or "old" in job.meta] == []
    assert rig.redis.zrange(f"rq:{end}:default", 0, -1) == rig.redis.keys("rq:dq:v1:failures:*") == []
    rig.burst("--with-timer")
    assert sorted(name for name in journal.names("start") if name != "old") == sorted(WAYS)


def test_a_job_that_has_ended_loses_its_expiry_when_it_is_enqueued_again(rig, queue):
    job = queue.with_key("k").enqueue(jobs.note, "a", meta=LARGE)
    rig.burst()
    queue.enqueue_job(queue.fetch_job(job.id))
    assert (rig.redis.ttl(job.key), queue.finished_job_registry.count) == (-1, 0)
    assert rig.redis.hget(job.key, "dq:v1:key").endswith(b" k")


def test_a_job_that_runs_at_once_keeps_its_result_for_its_own_time(rig):
    queue = DelayedQueue(connection=rig.redis, is_async=False)
    queue.enqueue(jobs.identity, 1, job_id="a")
    assert rig.redis.ttl(queue.enqueue(jobs.identity, 2, job_id="a", result_ttl=-1).key) == -1


@pytest.mark.parametrize("way", WAYS)
def test_a_job_is_not_started_from_where_an_earlier_one_waited(rig, queue, way):
    other = DelayedQueue("other", connection=rig.redis)
    queue.enqueue(jobs.identity, None, job_id="parent")
    WAYS[way](queue, "old", job_id="a")

    other.enqueue_in(HOUR, jobs.note, "new", job_id="a")

    assert queue.job_ids == ["parent"]
    places = ("scheduled:default", "deferred:default", "job:parent:dependents", "job::a:dependencies")
    assert rig.redis.exists(*(f"rq:{key}" for key in (*places, "rl:api:allowed"))) == 0


def test_a_job_has_neither_the_parents_nor_the_retries_of_an_earlier_one(rig, queue, journal):
    never, parent = queue.enqueue_in(HOUR, jobs.note, "never"), queue.enqueue(jobs.note, "parent")
    queue.enqueue(jobs.note, "old", job_id="a", depends_on=never, retry=Retry(3))
    job = queue.enqueue(jobs.fail, "new", job_id="a", depends_on=parent)
    rig.burst()
    assert (job.get_status(), journal.names("start").count("new")) == ("failed", 1)


def test_jobs_that_wait_for_an_id_outlast_the_expiry_of_its_failure(rig, queue):
    parent = queue.enqueue(jobs.fail, "old", job_id="parent", failure_ttl=600)
    child = queue.enqueue(jobs.note, "child", depends_on=parent)
    rig.burst()
    assert rig.redis.ttl(parent.dependents_key) > 0
    queue.enqueue(jobs.note, "new", job_id="parent")
    assert rig.redis.ttl(parent.dependents_key) == -1
    rig.burst()
    assert child.get_status() == "finished"


def test_one_of_many_waits_for_a_parent_that_comes_after_it(rig, queue, journal):
    order = [("last", "middle"), ("middle", "first"), ("first", None), ("free", "gone")]
    datas = [queue.prepare_data(jobs.note, [name], job_id=name, depends_on=parent) for name, parent in order]
    made = [(job.id, job.get_status()) for job in queue.enqueue_many(datas)]
    assert made == [("first", "queued"), ("last", "deferred"), ("middle", "deferred"), ("free", "queued")]
    rig.burst()
    assert journal.names("start") == ["first", "free", "middle", "last"]


class TimingOut(redis.Connection):
    """For redis-py 5, which sends a pipeline again only after a timeout."""

    def read_response(self, *args, **options):
        try:
            return super().read_response(*args, **options)
        except redis.ConnectionError as error:
            raise redis.TimeoutError from error


@contextmanager
def losing_a_reply(rig, has_happened, meanwhile):
    """A queue whose client doesn't get the reply to the request after which something `has_happened`."""
    lost = []

    def lose(reply):
        if not lost and has_happened():
            lost.append(reply)
            meanwhile()
            raise Cut

    with Proxy(rig.server.port, on_reply=lose) as proxy:
        again = {"retry": redis.retry.Retry(NoBackoff(), 1), "retry_on_error": [redis.ConnectionError]}
        if redis.VERSION < (6,):
            again |= {"connection_class": TimingOut, "retry_on_timeout": True}
        yield DelayedQueue(connection=redis.Redis.from_url(proxy.url, socket_timeout=120, **again))
    assert lost


def waiting(rig):
    places = rig.redis.pipeline().llen("rq:queue:default").zcard("rq:scheduled:default")
    return sum(places.zcard("rq:deferred:default").zcard("rq:rl:api:rate_limited").execute())


def test_a_job_that_has_run_and_gone_before_its_request_comes_again_runs_once(rig, queue, journal):
    rig.worker("--with-timer")
    for way, add in (WAYS | NEW_IDS_ONLY).items():
        queue.pause()
        parent = queue.enqueue_in(HOUR, jobs.identity, None, job_id="parent", result_ttl=0)

        def run_all(parent=parent):
            queue.reschedule(parent, NOW)
            queue.resume()
            wait_until_no_job_is_left(rig)

        with losing_a_reply(rig, lambda: waiting(rig) > 1, run_all) as unlucky:
            add(unlucky, way, result_ttl=0)
        wait_until_no_job_is_left(rig)
        assert len(journal.entries("start", way)) == 1, way


def wait_until_no_job_is_left(rig):
    wait_for(lambda: not rig.redis.keys("rq:job:*"))


def test_a_unique_job_is_no_duplicate_of_itself(rig, queue):
    with losing_a_reply(rig, lambda: queue.count, lambda: None) as unlucky:
        enqueue(unlucky, "a", job_id="a", unique=True)
    assert queue.job_ids == ["a"]


def test_a_pipeline_that_comes_again_has_one_receipt_and_can_be_used_again(rig, queue):
    with losing_a_reply(rig, lambda: queue.count, lambda: None) as unlucky:
        pipeline = unlucky.connection.pipeline()
        for _ in range(2):
            for number in range(50):
                enqueue(unlucky, number, pipeline=pipeline)
            pipeline.execute()
    assert (queue.count, rig.redis.hlen("rq:dq:v1:receipts")) == (100, 2)


def test_a_debounce_that_comes_again_does_not_undo_a_later_call(rig, queue):
    def call_again():
        queue.debounce("name", HOUR, jobs.note, "later")

    with losing_a_reply(rig, lambda: waiting(rig), call_again) as unlucky:
        job = unlucky.debounce("name", HOUR, jobs.note, "earlier")
    assert queue.fetch_job(job.id).args == ("later",)


def test_a_reschedule_that_comes_again_is_not_too_late(rig, queue):
    job = queue.enqueue(jobs.note, "a")
    with losing_a_reply(rig, lambda: not queue.count, lambda: rig.burst("--with-timer")) as unlucky:
        unlucky.reschedule(job, NOW)
    assert job.get_status() == "finished"


def test_a_cancel_that_comes_again_leaves_a_new_job_with_that_id(rig, queue):
    job = enqueue(queue, "old", job_id="a")
    with losing_a_reply(rig, lambda: not queue.count, lambda: enqueue(queue, "new", job_id="a")) as unlucky:
        unlucky.cancel(job)
    assert (job.get_status(), queue.job_ids) == ("queued", ["a"])


def test_receipts_are_few_bounded_and_expire(rig, queue):
    receipts, before = "rq:dq:v1:receipts", "rq:dq:v1:receipts-before"
    for _ in range(300):
        enqueue(queue, "a")
    assert 0 < rig.redis.hlen(receipts) < 150

    def fill():
        rig.redis.hset(receipts, mapping=dict.fromkeys(range(25_000), 1))
        enqueue(queue, "b")

    def age():
        rig.redis.expire(receipts, 60)
        enqueue(queue, "b")

    for turn_over in (fill, age):
        count = queue.count
        with losing_a_reply(rig, lambda count=count: queue.count > count, turn_over) as unlucky:
            enqueue(unlucky, "a")
        assert (queue.count, rig.redis.hlen(receipts)) == (count + 2, 1)
        assert 60 < rig.redis.ttl(before) <= 900 < rig.redis.ttl(receipts) <= 1800
    assert rig.redis.hlen(before) <= 2


def test_a_large_job_passes_through_no_script_and_leaves_no_copy(rig, queue):
    rig.redis.config_set("slowlog-log-slower-than", 0)
    job = enqueue_in(queue, "a", job_id="a", unique=True, meta=LARGE)
    with pytest.raises(DuplicateJobError):
        enqueue(queue, "b", job_id="a", unique=True, meta=LARGE)
    requests = [entry["command"] for entry in rig.redis.slowlog_get(128) if b"EVALSHA" in entry["command"]]
    assert 0 < max(int(size) for each in requests for size in re.findall(rb"\((\d+) more bytes", each)) < 2000
    assert (queue.fetch_job("a").meta, rig.redis.ttl(job.key)) == (LARGE, -1)
    assert rig.redis.keys("rq:dq:v1:staged:*") == []


@pytest.mark.parametrize("unique", [False, True])
def test_what_was_saved_of_a_job_before_it_is_stored_is_no_earlier_job(rig, queue, unique):
    job = queue.create_job(jobs.note, job_id="early")
    rig.redis.hset(job.key, "own_field", "kept")
    rig.redis.expire(job.key, 100)
    queue.enqueue_job(job, unique=unique)
    assert (rig.redis.hget(job.key, "own_field"), rig.redis.ttl(job.key)) == (b"kept", -1)


def test_meta_that_is_saved_before_its_pipeline_is_sent_stays(queue):
    with queue.connection.pipeline() as pipeline:
        job = queue.enqueue_in(HOUR, jobs.note, pipeline=pipeline)
        job.meta["owner"] = 7
        job.save_meta()
        pipeline.execute()
    assert queue.fetch_job(job.id).meta == {"owner": 7}
