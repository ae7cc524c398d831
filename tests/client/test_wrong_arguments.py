"""What a producer gives by mistake is refused, with what to give instead."""

import asyncio
from datetime import UTC, date, datetime, timedelta

import pytest
import redis.asyncio
from redis import ConnectionPool, Redis, Sentinel

from rq_delayed import AsyncDelayedQueue, DelayedQueue
from support import jobs

HOUR = timedelta(hours=1)


class Wrapper:
    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        return getattr(self._client, name)


WRONG = {
    "asyncio": (redis.asyncio.Redis.from_url, "On an event loop use AsyncDelayedQueue"),
    "wrapped asyncio": (lambda url: Wrapper(redis.asyncio.Redis.from_url(url)), "AsyncDelayedQueue"),
    "asyncio pipeline": (lambda url: redis.asyncio.Redis.from_url(url).pipeline(), "AsyncDelayedQueue"),
    "asyncio cluster": (redis.asyncio.RedisCluster.from_url, "AsyncDelayedQueue"),
    "asyncio pool": (redis.asyncio.ConnectionPool.from_url, "plain redis.Redis"),
    "url": (str, r"Redis.from_url\(url\) .* not a str$"),
    "pool": (ConnectionPool.from_url, r"Redis\(connection_pool=pool\)"),
    "sentinel": (lambda _: Sentinel([]), "not a redis.sentinel.Sentinel"),
    "pipeline": (lambda url: Redis.from_url(url).pipeline(), "not a redis.client.Pipeline"),
}


@pytest.mark.parametrize("kind", WRONG)
def test_a_wrong_kind_of_connection_is_refused_at_once(rig, kind):
    connect, advice = WRONG[kind]
    for queue_class in [DelayedQueue] if kind == "asyncio" else [DelayedQueue, AsyncDelayedQueue]:
        with pytest.raises(TypeError, match=advice):
            queue_class(connection=connect(rig.server.url))


def test_a_client_that_decodes_replies_adds_jobs_as_under_rq_and_reads_no_result(rig, queue):
    decoding = DelayedQueue(connection=Redis.from_url(rig.server.url, decode_responses=True))
    now = decoding.enqueue(jobs.note, "now")
    decoding.reschedule(decoding.enqueue_in(HOUR, jobs.note, "moved"), timedelta(0))
    debounced = [decoding.debounce("name", 0, jobs.note, name).id for name in ("first", "last")]
    dropped = decoding.enqueue_in(HOUR, jobs.note, "dropped")
    decoding.cancel(dropped)
    decoding.cancel(dropped)
    with pytest.raises(ValueError, match="without decode_responses"):
        decoding.result(now)
    with pytest.raises(ValueError, match="without decode_responses"):
        asyncio.run(AsyncDelayedQueue(connection=decoding.connection).result(now))
    for read in (lambda: decoding.fetch_job(now.id), lambda: decoding.enqueue(jobs.note, depends_on=now)):
        with pytest.raises(ValueError, match="without decode_responses"):
            read()
    assert {now.id, *debounced} < {*queue.job_ids, *queue.scheduled_job_registry.get_job_ids()}
    assert (len(set(debounced)), queue.canceled_job_registry.get_job_ids()) == (1, [dropped.id])


def test_one_key_cannot_empty_the_whole_queue(queue):
    queue.with_key("b").enqueue(jobs.note)
    with pytest.raises(ValueError, match="one key can't be emptied"):
        queue.with_key("a").empty()
    assert len(queue) == 1


def test_a_wrapper_of_a_client_works_and_so_does_a_proxy_that_is_bound_later(rig, queue):
    bound = []

    def current():
        if not bound:
            raise RuntimeError("outside of the app's context")
        return bound[-1]

    class Lazy:
        def __getattr__(self, name):
            return getattr(current(), name)

    queues = [DelayedQueue(connection=each) for each in (Wrapper(rig.redis), Lazy())]
    never_used = DelayedQueue(connection=Lazy())
    bound.append(rig.redis)
    for each in queues:
        each.cancel(each.enqueue_in(HOUR, jobs.note, "later"))
        each.enqueue(jobs.note, "child", depends_on=each.enqueue(jobs.note, "parent"))
    assert (queue.count, queue.deferred_job_registry.count, queue.canceled_job_registry.count) == (2, 2, 2)

    bound.append(redis.asyncio.Redis.from_url(rig.server.url))
    with pytest.raises(TypeError, match="AsyncDelayedQueue"):
        never_used.enqueue_in(HOUR, jobs.note)


def test_a_wrong_kind_of_pipeline_is_refused(rig, queue):
    client, data = redis.asyncio.Redis.from_url(rig.server.url), queue.prepare_data(jobs.note)
    for wrong in (client, client.pipeline(), True):
        for add in (
            lambda pipeline: queue.enqueue(jobs.note, pipeline=pipeline),
            lambda pipeline: queue.enqueue_in(HOUR, jobs.note, pipeline=pipeline),
            lambda pipeline: queue.enqueue_many([data], pipeline),
            lambda pipeline: queue.enqueue_many_at([(HOUR, data)], pipeline),
        ):
            with pytest.raises(TypeError, match=r"a pipeline comes from a plain redis\.Redis"):
                add(wrong)
    assert rig.redis.keys() == []


@pytest.mark.parametrize(
    ("method", "when", "advice"),
    [
        ("enqueue_in", 5, r"not int: .* write enqueue_in\(timedelta\(seconds=5\), "),
        ("enqueue_at", "2040-01-01 09:00", r"not str: write enqueue_at\(datetime.fromisoformat"),
        ("enqueue_at", date(2040, 1, 1), "not date: give enqueue_at a datetime"),
        ("enqueue_in", "shop.jobs.remind", "not str: when comes before the function"),
        ("enqueue_in", datetime(2040, 1, 1, tzinfo=UTC), "a time to enqueue_at"),
        ("enqueue_at", HOUR, "not timedelta: give a delay to enqueue_in"),
        ("enqueue_at", 2e9, "takes a datetime first, not float: for a Unix time"),
    ],
)
def test_a_wrong_kind_of_time_is_named(rig, queue, method, when, advice):
    with pytest.raises(TypeError, match=advice):
        getattr(queue, method)(when, jobs.note)
    with pytest.raises(TypeError, match=advice):
        asyncio.run(getattr(AsyncDelayedQueue(connection=rig.redis), method)(when, jobs.note))
