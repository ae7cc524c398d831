"""The scaling decision: the replicas that a pool should head for, and the reason that users see."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rq_delayed_operator.scaling.demand import need
from rq_delayed_operator.scaling.fleet import Fleet
from rq_delayed_operator.scaling.meter import Meter, measure
from rq_delayed_operator.snapshot.load import FailedReading, Reading
from rq_delayed_operator.spec.pool import Pool


class Peak(NamedTuple):
    at: float
    pods: int


@dataclass(frozen=True)
class Memory:
    """What one decision hands to the next. Losing it only starts the scale-down delay again."""

    meter: Meter = field(default_factory=Meter)
    peaks: tuple[Peak, ...] = ()
    """The needs within the delay that no later one has reached, so the oldest is the greatest."""


class Decision(NamedTuple):
    replicas: int
    reason: str
    memory: Memory


def decide(
    pool: Pool, pools: Sequence[Pool], fleet: Fleet, reading: Reading | FailedReading | None, memory: Memory
) -> Decision:
    """`reading` is None until the first one has succeeded or failed."""
    limits = pool.autoscaling
    afresh = replace(memory, peaks=())
    if not limits.enabled:
        return Decision(fleet.replicas, "autoscaling is off", afresh)
    if pool.suspend:
        return Decision(0, "the pool is suspended", afresh)
    if reading is None:
        return Decision(
            max(fleet.capacity, limits.min_replicas), "waiting for the timer's first report", afresh
        )
    if isinstance(reading, FailedReading):
        return Decision(max(fleet.replicas, limits.min_replicas, 1), "the load can't be read", afresh)
    if not reading.load.queues.keys() >= set(pool.queues):
        held = max(fleet.capacity, limits.min_replicas)
        return Decision(held, "waiting for the timer to serve the pool's queues", afresh)

    meter = measure(memory.meter, pool, fleet, reading.load)
    now = need(pool, pools, meter, reading)
    if reading.load.suspended:
        now = now._replace(pods=min(now.pods, fleet.capacity), reason="RQ is suspended")
    elif now.pods and reading.load.memory.is_full:
        # Only jobs that keep no result can start. Each of those frees memory, so they get a pod to try.
        now = now._replace(pods=min(now.pods, max(fleet.capacity, 1)), reason="Redis is full")
    earlier = memory.peaks or (Peak(reading.at, fleet.capacity),)
    peaks = (
        *(
            peak
            for peak in earlier
            if peak.pods > now.worth_keeping and reading.at - peak.at < limits.scale_down_delay_seconds
        ),
        Peak(reading.at, now.worth_keeping),
    )
    replicas, reason = now.pods, now.reason
    # An earlier peak keeps pods, but starts none.
    if (kept := min(peaks[0].pods, fleet.capacity)) > replicas:
        replicas = kept
        if kept > now.worth_keeping:
            reason += f", more in the last {limits.scale_down_delay_seconds} s"
    if replicas > limits.max_replicas:
        replicas, reason = limits.max_replicas, f"{reason} (maxReplicas)"
    if now.pods < limits.min_replicas and kept <= limits.min_replicas:
        replicas, reason = limits.min_replicas, f"{now.reason} (minReplicas)"
    return Decision(replicas, reason, Memory(meter, peaks))
