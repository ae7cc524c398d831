"""Seeded workloads: when each job falls due, how long it runs, and whether it was scheduled ahead."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

MINUTE, HOUR, DAY = 60, 3600, 86_400
POOL = {"concurrency": 4, "autoscaling": {"minReplicas": 0, "maxReplicas": 20}}


class Job(NamedTuple):
    due: float
    seconds: float
    scheduled: bool
    """Scheduled before the trace begins. Otherwise it is enqueued when due."""


@dataclass(frozen=True)
class Trace:
    name: str
    seconds: float
    jobs: list[Job]
    pool: dict[str, Any]


def _job(random: Random, due: float, mean_seconds: float, scheduled: bool = False) -> Job:
    sigma = 0.5
    return Job(due, mean_seconds * random.lognormvariate(-(sigma**2) / 2, sigma), scheduled)


def _burst(random: Random, count: int, *, at: float, over: float, each: float, scheduled: bool) -> list[Job]:
    return [_job(random, at + random.uniform(0, over), each, scheduled) for _ in range(count)]


def _stream(random: Random, rate: Callable[[int], float], *, until: int, each: float) -> list[Job]:
    """Poisson arrivals, at a rate a second that is fixed for each minute."""
    jobs = []
    for start in range(0, until, MINUTE):
        at = float(start)
        while (at := at + random.expovariate(rate(start))) < start + MINUTE:
            jobs.append(_job(random, at, each))
    return jobs


def _bursts(random: Random, *, scheduled: bool) -> list[Job]:
    # At uneven times, so that they meet every phase of KEDA's and the HPA's polling.
    starts = [quarter * 15 * MINUTE + random.uniform(120, 180) for quarter in range(8)]
    return [
        job for at in starts for job in _burst(random, 2000, at=at, over=20, each=0.4, scheduled=scheduled)
    ]


def all_traces(seed: int) -> list[Trace]:
    random = Random(seed)

    def wave(at: int) -> float:
        return 0.05 + 3 * (1 - math.cos(2 * math.pi * at / DAY))

    mixed = _stream(random, lambda _: 2, until=4 * HOUR, each=1)
    mixed += _stream(random, lambda _: 1 / (3 * MINUTE), until=4 * HOUR, each=15 * MINUTE)
    return [
        Trace("scheduled burst", 2 * HOUR, _bursts(random, scheduled=True), POOL),
        Trace("unannounced burst", 2 * HOUR, _bursts(random, scheduled=False), POOL),
        Trace("daily wave", DAY, _stream(random, wave, until=DAY, each=5), POOL),
        Trace("trickle", 6 * HOUR, _stream(random, lambda _: 1 / (2 * MINUTE), until=6 * HOUR, each=2), POOL),
        Trace("long and short", 4 * HOUR, mixed, POOL),
    ]


def replay_trace(seed: int) -> Trace:
    """Small enough for one node, and short: a scheduled burst, then an unannounced one, each from zero."""
    random = Random(seed)
    jobs = _burst(random, 300, at=35, over=15, each=0.5, scheduled=True)
    jobs += _burst(random, 300, at=90, over=2, each=1, scheduled=False)
    scaling = {"minReplicas": 0, "maxReplicas": 4, "leadSeconds": 25, "scaleDownDelaySeconds": 15}
    return Trace("replay", 150, jobs, {"concurrency": 4, "autoscaling": scaling})
