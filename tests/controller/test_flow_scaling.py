"""The autoscaler counts only work that a queue's rules let start."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest

from rq_delayed_operator.scaling.decision import Memory, decide
from rq_delayed_protocol.load import Flow
from scaling.ours import Operator
from scaling.simulation import Simulation
from scaling.traces import Job, Trace
from support.controller import fleet, process, reading, resource

AUTOSCALING = {"minReplicas": 0, "maxReplicas": 100, "scaleDownDelaySeconds": 0}
PAUSED = {"heldBy": "paused", "pausedBy": ["hand"], "opensIn": None}
TEN_A_SECOND = {"heldBy": "rate", "rate": "10/s", "startsPerSecond": 10, "opensIn": 0.05}
FIVE_AT_ONCE = {"heldBy": "concurrency", "concurrency": 5}


def queue(flow=None, seconds=1, *, ended=1000, **counts):
    return {"flow": flow, "finished": ended, "runSeconds": ended * seconds, **counts}


def backlog(flow, seconds=1, **counts):
    return queue(flow, seconds, waiting=100_000, **counts)


def decision(queues_at, *, seconds=1, busy=0, others=(), **autoscaling):
    """After so many readings, for a pool of one slot to a pod, of which `busy` work all along."""
    pool = {"queues": list(queues_at(0)), "autoscaling": AUTOSCALING | autoscaling}
    spec, memory = resource(workers=[pool, *others]).spec, Memory()
    for at in range(seconds):
        workers = [process(pod, running=1, busySeconds=at) for pod in range(busy)]
        load = reading(spec, at, queues=queues_at(at), workers=workers)
        replicas, reason, memory = decide(spec.workers[0], spec.workers, fleet(busy), load, memory)
    return replicas, reason


def pods(mail, **options):
    return decision(lambda _: {"mail": mail}, **options)[0]


@pytest.mark.parametrize(
    ("flow", "seconds", "expected", "cause"),
    [
        (TEN_A_SECOND, 0.5, 6, "a rate of 10/s"),
        (TEN_A_SECOND, 0.001, 1, "a rate of 10/s"),
        (FIVE_AT_ONCE, 30, 5, "a concurrency of 5"),
        (TEN_A_SECOND | FIVE_AT_ONCE, 0.2, 3, "a rate of 10/s"),
        ({"heldBy": "keys", "keyConcurrency": 1, "keySlots": 7}, 1, 7, "limits on keys"),
        ({"heldBy": "keys", "keySlots": 0}, 1, 0, "limits on keys"),
        (PAUSED | TEN_A_SECOND | {"opensIn": None}, 1, 0, "a pause"),
        ({"heldBy": "snoozed", "opensIn": 600}, 1, 0, "a snooze"),
        ({"heldBy": "snoozed", "opensIn": 30}, 1, 1, "a snooze"),
        (
            {"heldBy": "rate", "rate": "1/h", "startsPerSecond": 1 / 3600, "opensIn": 3000},
            1,
            0,
            "a rate of 1/h",
        ),
        (
            {"heldBy": "rate", "rate": "1/h", "startsPerSecond": 1 / 3600, "opensIn": 50},
            1,
            1,
            "a rate of 1/h",
        ),
    ],
)
def test_a_backlog_gets_the_pods_that_its_tightest_rule_lets_it_use(flow, seconds, expected, cause):
    assert decision(lambda _: {"mail": backlog(flow, seconds)}) == (
        expected,
        f"100,000 jobs in 'mail' held by {cause}",
    )


def test_a_limit_that_is_not_reached_changes_nothing():
    free, limited = (queue(flow, waiting=12) for flow in (None, {"concurrency": 50}))
    assert decision(lambda _: {"mail": limited}) == decision(lambda _: {"mail": free})


def test_the_look_ahead_is_held_too():
    assert [pods(queue(flow, due=[30] * 600)) for flow in (None, {"concurrency": 5}, PAUSED)] == [100, 5, 0]


def test_a_pause_that_ends_within_the_lead_wakes_the_pool():
    assert [pods(backlog(PAUSED | {"opensIn": left, "concurrency": 5})) for left in (61, 59)] == [0, 5]


def test_with_no_lead_the_gap_between_two_starts_is_no_pause():
    assert pods(backlog(TEN_A_SECOND, 0.5), leadSeconds=0) == 6


def test_long_jobs_get_their_pods_as_the_rate_starts_them():
    flow = {"rate": "6/m", "startsPerSecond": 0.1}
    assert pods(backlog(flow, 600)) == 7
    assert pods(backlog(flow, 600, running=30), busy=30) == 37


def test_a_constant_backlog_at_its_limit_counts_once_and_other_queues_keep_their_demand():
    def at_limit(at):
        return {"mail": backlog(FIVE_AT_ONCE, 0.1, running=5, ended=1000 + 50 * at)}

    def beside_a_stream(at):
        return at_limit(at) | {"other": queue(None, 0.01, ended=1000 + 300 * at)}

    def beside_a_backlog(at):
        return at_limit(at) | {"other": queue(waiting=60)}

    assert decision(at_limit, seconds=15, busy=5)[0] == 5
    assert decision(beside_a_stream, seconds=15, busy=8)[0] == 5 + 3
    assert decision(beside_a_backlog, seconds=15, busy=5) == (
        5 + 10,
        "60 jobs waiting, 1 s each; 100,000 jobs in 'mail' held by a concurrency of 5",
    )


def test_a_paused_queue_keeps_the_slots_of_its_running_jobs():
    assert pods(backlog(PAUSED, 600, running=3), busy=3, seconds=15) == 3


def test_a_job_whose_key_is_free_does_not_starve_behind_long_jobs_of_other_keys():
    flow = {"keyConcurrency": 1, "keySlots": 1}
    assert pods(queue(flow, 600, waiting=1, running=4), busy=4, seconds=3) == 5
    assert pods(queue(flow | {"heldBy": "keys"}, 600, waiting=1, running=4), busy=4, seconds=3) == 4


def test_pools_on_one_queue_share_its_limit():
    larger = {"name": "larger", "queues": ["mail"], "autoscaling": {"maxReplicas": 300}}
    assert pods(backlog({"concurrency": 20}), others=[larger]) == 5


class Limited(Simulation):
    """Its starts are evenly spaced, and one that finds no free slot is not made up for."""

    RATE = 10
    opens_at = 0.0

    def _may_start(self):
        if self.now < self.opens_at:
            return False
        self.opens_at = self.now + 1 / self.RATE
        self._at(self.opens_at, lambda: None)
        return True


class OperatorOfLimited(Operator):
    def _load(self, simulation):
        load, opens_in = super()._load(simulation), max(0, simulation.opens_at - simulation.now)
        flow = Flow(held_by="rate" if opens_in else None, opens_in=opens_in, starts_per_second=Limited.RATE)
        return replace(load, queues={"default": replace(load.queues["default"], flow=flow)})


@pytest.mark.parametrize("mean", [0.05, 0.4, 3, 30])
@pytest.mark.parametrize("spread", [0, 0.8])
def test_in_a_closed_loop_the_rate_is_reached_with_a_steady_pool_near_its_need(mean, spread):
    draw = random.Random(1)
    jobs = [Job(1 + n / 10**6, mean * draw.uniform(1 - spread, 1 + spread), False) for n in range(9000)]
    pool = {"concurrency": 4, "autoscaling": {"minReplicas": 0, "maxReplicas": 500}}
    simulation = Limited(Trace("limited", 900, jobs, pool), pod_start_seconds=10)
    simulation.run(OperatorOfLimited(simulation))

    starts = sum(300 <= wait < 800 for wait in simulation.waits.values())
    sizes, need = simulation.pods_each_second[300:800], Limited.RATE * mean / 4
    print(f"{starts / 500:.2f}/s, {min(sizes)} to {max(sizes)} pods for {need:g}")
    assert starts / 500 >= 0.95 * Limited.RATE
    assert max(sizes) <= 1.25 * need + 2
    assert sum(one != other for one, other in pairwise(sizes)) <= 5
