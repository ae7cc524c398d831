"""What a producer gives by mistake is refused, with what to give instead."""

import asyncio
from datetime import UTC, datetime, timedelta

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
    "asyncio": (redis.asyncio.Redis.from_url, "use AsyncDelayedQueue, which takes a plain redis.Redis"),
    "wrapped asyncio": (lambda url: Wrapper(redis.asyncio.Redis.from_url(url)), "AsyncDelayedQueue"),
    "asyncio pipeline": (lambda url: redis.asyncio.Redis.from_url(url).pipeline(), "AsyncDelayedQueue"),
    "asyncio cluster": (redis.asyncio.RedisCluster.from_url, "AsyncDelayedQueue"),
    "asyncio pool": (redis.asyncio.ConnectionPool.from_url, "plain redis.Redis"),
    "url": (str, r"Redis.from_url\(url\) .* not a str$"),
    "pool": (ConnectionPool.from_url, r"Redis\(connection_pool=pool\)"),
    "sentinel": (lambda _: Sentinel([]), "not a redis.sentinel.Sentinel"),
    "pipeline": (lambda url: Redis.from_url(url).pipeline(), "not a redis.client.Pipeline"),
    "decoding": (lambda url: Redis.from_url(url, decode_responses=True), "without decode_responses"),
}


@pytest.mark.parametrize("kind", WRONG)
def test_a_wrong_kind_of_connection_is_refused_at_once(rig, kind):
    connect, advice = WRONG[kind]
    for queue_class in (DelayedQueue, AsyncDelayedQueue):
        with pytest.raises((TypeError, ValueError), match=advice):
            queue_class(connection=connect(rig.server.url))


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
        ("enqueue_in", 5, r"not int: give a delay as timedelta\(seconds=5\)"),
        ("enqueue_in", datetime(2040, 1, 1, tzinfo=UTC), "a time to enqueue_at"),
        ("enqueue_at", HOUR, "not timedelta: give a delay to enqueue_in"),
        ("enqueue_at", 2e9, "takes a datetime first, not float"),
    ],
)
def test_a_wrong_kind_of_time_is_named(rig, queue, method, when, advice):
    with pytest.raises(TypeError, match=advice):
        getattr(queue, method)(when, jobs.note)
    with pytest.raises(TypeError, match=advice):
        asyncio.run(getattr(AsyncDelayedQueue(connection=rig.redis), method)(when, jobs.note))
