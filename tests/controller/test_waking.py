"""A pool with no pods starts none before its queues' new rules are in force."""

import pytest

from rq_delayed_operator.plan import pools
from rq_delayed_operator.plan.snapshot import Snapshot
from rq_delayed_operator.rollout import rules_first
from rq_delayed_operator.snapshot.load import FailedReading
from support.controller import PLATFORM, reading, resource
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
    waits = rules_first.waits(SHOP.spec, observed, read, NOON.timestamp())
    assert bool(waits) == (pods == 0)
    [planned] = pools.plan_all(
        SHOP.spec, Snapshot(NOON.timestamp(), observed, PLATFORM, read), {}, waits
    ).values()
    assert [write.replicas for write in planned.step.writes if hasattr(write, "replicas")] == [pods] * bool(
        pods
    )
