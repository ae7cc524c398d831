"""The operator reads today's timer and the last release's."""

import asyncio
from datetime import timedelta

import aiohttp
import pytest
from yarl import URL

from rq_delayed_operator.control.reader import read_load
from rq_delayed_operator.snapshot.load import horizons
from support import jobs
from support.controller import resource
from support.releases import LAST, TODAY


def read_as_operator(timer, horizons=()):
    async def read():
        async with aiohttp.ClientSession() as session:
            return await read_load(session, URL(f"http://127.0.0.1:{timer.port}/load"), horizons)

    return asyncio.run(read())


@pytest.mark.parametrize("version", [pytest.param(LAST, marks=pytest.mark.slow), TODAY], ids=str)
def test_each_of_the_most_pools_gets_all_its_horizons(rig, queue, version):
    leads = [200 * n + 7 for n in range(16)]
    pools = [{"name": f"p{lead}", "autoscaling": {"leadSeconds": lead}} for lead in leads]
    for seconds in (100, 1100, 2900):
        queue.enqueue_in(timedelta(seconds=seconds), jobs.note)
    timer = version.timer(rig, "default", http=True)

    reading = read_as_operator(timer, horizons(resource(workers=pools).spec))

    due = [reading.due_within("default", lead) for lead in leads]
    assert {len(steps) for steps in due} == {30}
    assert [steps[-1] for steps in due] == list(zip(leads, [0] + [1] * 5 + [2] * 9 + [3], strict=True))


def test_what_todays_timer_says_of_its_redis_reaches_the_operator(rig):
    odd = b"caf\xe9" * 500
    rig.redis.rpush(b"rq:queue:" + odd, "id")
    rig.redis.zadd("rq:dq:v1:unserved", {odd: 0})
    timer = rig.timer("default", http=True)
    rig.redis.config_set("maxmemory", 1)
    load = read_as_operator(timer).load
    assert (load.memory.is_full, load.unserved[0].name[:7]) == (True, "caf\\xe9")

    rig.redis.config_set("min-replicas-to-write", 1)
    failed = read_as_operator(timer)
    assert failed.reason == "RedisUnavailable"
    assert failed.message.startswith("Redis refuses writes: NOREPLICAS")
