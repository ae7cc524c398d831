"""A pool with no pods starts none before its queues' new rules are in force."""

import asyncio

import pytest

from rq_delayed_operator import names
from rq_delayed_operator.changes import rules_first
from rq_delayed_operator.control.events import Announcer
from rq_delayed_operator.control.scaler import Scaler
from rq_delayed_operator.control.steps import Steps
from rq_delayed_operator.load import FailedReading
from support.controller import reading, resource
from support.observations import NOON, rolled_out

RULES = [{"name": "default", "rate": "1/s"}]
SHOP = resource(queues=RULES, workers=[{"autoscaling": {"minReplicas": 2, "maxReplicas": 2}}])
SUSPENDED, DOWN = [{"suspend": True}], FailedReading("TimerUnreachable", "")


def backlog(flow):
    return reading(SHOP.spec, queues={"default": {"waiting": 5000, "flow": flow}}, versions={})


@pytest.mark.parametrize(
    ("before", "read", "pods"),
    [
        (resource(workers=SUSPENDED), backlog(None), 0),
        (resource(workers=SUSPENDED), None, 0),
        (resource(workers=SUSPENDED), DOWN, 0),
        (resource(workers=[{"autoscaling": {"minReplicas": 0}}]), backlog(None), 0),
        (resource(workers=SUSPENDED), backlog({"rate": "1/s"}), 2),
        # The rules are no news, so a timer that is down must not keep the jobs from running.
        (resource(workers=SUSPENDED, queues=RULES), DOWN, 2),
        (resource(), backlog(None), 2),
    ],
)
def test_the_pods_that_a_pool_heads_for_after_an_edit_that_gives_it_a_rate(before, read, pods):
    observed = rolled_out(before)

    class Api:
        async def edit(self, kind, name, operations):
            deployment = observed.objects[kind][name]
            return deployment | {"spec": deployment["spec"] | {"replicas": operations[-1]["value"]}}

    scaler = Scaler(Api(), observed, Steps("shop"), Announcer(Api(), "shop", "uid-1"))
    waits = rules_first.waits(SHOP.spec, observed, read, NOON.timestamp())
    assert bool(waits) == (pods == 0)
    asyncio.run(scaler.scale(SHOP.spec, read, waits))
    assert observed.objects[names.DEPLOYMENT]["shop-worker-default"]["spec"]["replicas"] == pods
