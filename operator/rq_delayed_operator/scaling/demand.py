"""The pods that a pool needs now, for what it is running, what waits and what is about to fall due."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from rq_delayed_operator.load import Reading
from rq_delayed_operator.scaling.meter import Meter
from rq_delayed_operator.spec.pool import Pool

TOLERANCE = 0.05
"""Of a pod: so small an excess is noise in the measurement."""


class Need(NamedTuple):
    pods: int
    reason: str
    worth_keeping: int
    """Pods up to this many are not surplus. The gap to `pods` is what stops a pool from flapping."""


class _QueueDemand(NamedTuple):
    waiting: int
    due: int
    job_seconds: float
    measured: bool
    for_waiting: float
    """Slots, like the rest."""
    for_due: float
    for_running: float
    busy_with_backlog: float
    busy_with_due: float


def need(pool: Pool, pools: Sequence[Pool], meter: Meter, reading: Reading) -> Need:
    # Under `rq suspend` no worker claims, so more of them would not help.
    served = [] if reading.load.suspended else pool.queues
    queues = [_queue_demand(name, pool, _share(name, pool, pools), meter, reading) for name in served]
    if not meter.worked and not any(queue.waiting or queue.due for queue in queues):
        return Need(0, "RQ is suspended" if reading.load.suspended else "no jobs", 0)

    # Time spent on the backlog, or on a stream of due jobs, is counted with those: not twice.
    steady = max(
        meter.busy_slots - sum(queue.busy_with_backlog for queue in queues),
        min(meter.running, sum(queue.for_running for queue in queues)),
    )
    for_waiting = sum(queue.for_waiting for queue in queues)
    for_due = sum(queue.for_due for queue in queues)
    unannounced = max(0, steady - sum(queue.busy_with_due for queue in queues))
    slots = for_waiting + max(steady, unannounced + for_due)
    # Jobs that arrive at random crowd together by about the square root of the slots that they fill.
    spare = math.sqrt(meter.turnover_slots)
    pods, worth_keeping = (
        max(1, math.ceil(each / pool.slots - TOLERANCE)) for each in (slots, slots + spare)
    )

    if for_due > max(steady, for_waiting):
        state = f"due within {pool.autoscaling.lead_seconds} s"
        reason = _describe([queue.due for queue in queues], state, queues)
    elif for_waiting > steady:
        reason = _describe([queue.waiting for queue in queues], "waiting", queues)
    else:
        reason = f"{meter.busy_slots:,.1f} slots busy, {pool.slots:,} to a pod"
    return Need(pods, reason, worth_keeping)


def _share(queue: str, pool: Pool, pools: Sequence[Pool]) -> float:
    """Pools on one queue split it by their greatest size, so that they fill up together."""
    sizes = {
        each.name: each.autoscaling.max_replicas * each.slots
        for each in pools
        if queue in each.queues and each.autoscaling.enabled and not each.suspend
    }
    return sizes[pool.name] / sum(sizes.values())


def _queue_demand(name: str, pool: Pool, share: float, meter: Meter, reading: Reading) -> _QueueDemand:
    queue, duration = reading.load.queues[name], meter.durations[name]
    seconds, target = duration.seconds, pool.autoscaling.target_wait_seconds
    due = reading.due_within(name, pool.autoscaling.lead_seconds)
    return _QueueDemand(
        waiting=queue.waiting,
        due=due[-1][1] if due else 0,
        job_seconds=seconds,
        measured=bool(duration.weight),
        # Jobs that block every slot show that the mean is too hopeful.
        for_waiting=share * _slots(queue.waiting, max(seconds, meter.blocked_seconds), within=target),
        # Pods for announced jobs start early, so they can aim well inside the target.
        for_due=share * _slots_for_densest_stretch(due, seconds, wait=target / 4),
        for_running=_slots(queue.running, seconds, within=target),
        busy_with_backlog=share * meter.drained(name) * seconds / (meter.window_seconds or 1),
        busy_with_due=share * _current_rate(due) * seconds,
    )


def _slots(jobs: int, job_seconds: float, *, within: float) -> float:
    """The slots that start this many jobs in the time: each takes one at once, and more as they end."""
    return jobs * job_seconds / (job_seconds + within) if within else jobs


def _slots_for_densest_stretch(due: Sequence[tuple[float, int]], job_seconds: float, *, wait: float) -> float:
    if not due or not due[-1][1]:
        return 0
    # As `_slots` for each stretch, without hundreds of calls a second.
    slack = max(job_seconds + wait, 1e-9)
    return job_seconds * max(
        (by_end - by_start) / (end - start + slack)
        for (start, by_start), (end, by_end) in combinations([(0.0, 0), *due], 2)
    )


def _current_rate(due: Sequence[tuple[float, int]]) -> float:
    """Jobs a second that are falling due now: in the first step, or evenly throughout the lead."""
    if not due or not due[0][0]:
        return 0
    (first, by_first), (middle, by_middle), (lead, by_lead) = due[0], due[(len(due) - 1) // 2], due[-1]
    throughout = min(by_middle / middle, (by_lead - by_middle) / (lead - middle)) if lead > middle else 0
    return max(by_first / first, throughout)


def _describe(counts: Sequence[int], state: str, queues: Sequence[_QueueDemand]) -> str:
    total = sum(counts)
    jobs = f"{total:,} job{'' if total == 1 else 's'} {state}"
    if not any(queue.measured for count, queue in zip(counts, queues, strict=True) if count):
        return f"{jobs}, duration not measured yet"
    mean = sum(count * queue.job_seconds for count, queue in zip(counts, queues, strict=True)) / total
    return f"{jobs}, {float(f'{mean:.2g}'):g} s each"
