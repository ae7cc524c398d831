"""The operator reads today's timer and the last release's."""

from datetime import timedelta

import pytest

from rq_delayed_operator.snapshot.load import horizons
from support import jobs
from support.controller import resource
from support.readings import read_as_operator
from support.releases import LAST, TODAY
from support.timers import settle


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
    rig.redis.sadd("rq:queues", b"rq:queue:" + odd)
    timer = rig.timer("default", http=True)
    settle(rig)
    rig.redis.config_set("maxmemory", 1)
    load = read_as_operator(timer).load
    assert (load.memory.is_full, load.unserved[0].name[:7]) == (True, "caf\\xe9")

    rig.redis.config_set("min-replicas-to-write", 1)
    failed = read_as_operator(timer)
    assert failed.reason == "RedisUnavailable"
    assert failed.message.startswith("Redis refuses writes: NOREPLICAS")
