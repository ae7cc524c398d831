"""The pods that a pool needs now, for what it is running, what waits and what is about to fall due."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from rq_delayed_operator.scaling.allowance import Allowance, allowance
from rq_delayed_operator.scaling.meter import Meter
from rq_delayed_operator.snapshot.load import Reading
from rq_delayed_operator.spec.pool import Pool

TOLERANCE = 0.05
"""Of a pod: so small an excess is noise in the measurement."""
MOST_HOLDS_NAMED = 3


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


class _Slots(NamedTuple):
    steady: float
    for_waiting: float
    for_due: float
    total: float


class _Held(NamedTuple):
    """A queue whose rules admit less than its jobs ask for."""

    slots: float
    busy: float
    allowance: Allowance
    jobs: int


def need(pool: Pool, pools: Sequence[Pool], meter: Meter, reading: Reading) -> Need:
    # Under `rq suspend` no worker claims, so more of them would not help.
    shares = {} if reading.load.suspended else {name: _share(name, pool, pools) for name in pool.queues}
    demands = {name: _queue_demand(name, pool, share, meter, reading) for name, share in shares.items()}
    held = _held_queues(demands, shares, pool, meter, reading)
    queues = [demand for name, demand in demands.items() if name not in held]
    holds = _describe_holds(held)
    has_free_jobs = any(queue.waiting or queue.due for queue in queues)
    if not (meter.worked or has_free_jobs or any(each.allowance.slots for each in held.values())):
        return Need(0, "RQ is suspended" if reading.load.suspended else holds or "no jobs", 0)

    # A held queue's busy time is within its allowance, and must not count beside that.
    busy = max(0, meter.busy_slots - sum(each.busy for each in held.values()))
    free = _add_up(queues, busy, meter.running)
    slots = free.total + sum(each.slots for each in held.values())
    # Jobs that arrive at random crowd together by about the square root of the slots that they fill.
    cannot_crowd = sum(each.busy for each in held.values() if each.allowance.is_exact)
    spare = math.sqrt(max(0, meter.turnover_slots - cannot_crowd))
    pods, worth_keeping = (
        max(1, math.ceil(each / pool.slots - TOLERANCE)) for each in (slots, slots + spare)
    )

    if free.for_due > max(free.steady, free.for_waiting):
        state = f"due within {pool.autoscaling.lead_seconds} s"
        reason = _describe([queue.due for queue in queues], state, queues)
    elif free.for_waiting > free.steady:
        reason = _describe([queue.waiting for queue in queues], "waiting", queues)
    elif holds and not meter.busy_slots:
        reason = ""
    else:
        reason = f"{meter.busy_slots:,.1f} slots busy, {pool.slots:,} to a pod"
    return Need(pods, "; ".join(filter(None, (reason, holds))), worth_keeping)


def _add_up(queues: Sequence[_QueueDemand], busy_slots: float, running: int) -> _Slots:
    # Time spent on the backlog, or on a stream of due jobs, is counted with those: not twice.
    steady = max(
        busy_slots - sum(queue.busy_with_backlog for queue in queues),
        min(running, sum(queue.for_running for queue in queues)),
    )
    for_waiting = sum(queue.for_waiting for queue in queues)
    for_due = sum(queue.for_due for queue in queues)
    unannounced = max(0, steady - sum(queue.busy_with_due for queue in queues))
    return _Slots(steady, for_waiting, for_due, for_waiting + max(steady, unannounced + for_due))


def _held_queues(
    demands: Mapping[str, _QueueDemand],
    shares: Mapping[str, float],
    pool: Pool,
    meter: Meter,
    reading: Reading,
) -> dict[str, _Held]:
    held = {}
    for name, demand in demands.items():
        queue = reading.load.queues[name]
        # While no job ends, those that run have lasted at least that long.
        seconds = max(demand.job_seconds, meter.blocked_seconds if queue.running else 0)
        allowed = allowance(queue, seconds, pool.autoscaling.lead_seconds)
        if allowed is None or not (demand.waiting or demand.due):
            continue
        busy = _busy_with(name, shares, meter, reading)
        wanted, most = (
            _add_up([demand], busy, min(meter.running, math.ceil(busy))),
            shares[name] * allowed.slots,
        )
        if meter.blocked_seconds and queue.has_jobs_to_start:
            # Whatever the estimate says, a job that may start must not starve behind long ones.
            most = max(most, wanted.steady + 1)
        if most < wanted.total or not allowed.slots:
            # The rules have admitted the steady work already.
            held[name] = _Held(max(most, wanted.steady), busy, allowed, demand.waiting + demand.due)
    return held


def _busy_with(queue: str, shares: Mapping[str, float], meter: Meter, reading: Reading) -> float:
    """The queue's part of the pool's busy slots. Workers report their busy time for all queues together."""
    work = {
        name: share * (meter.work(name) if meter.samples else reading.load.queues[name].running)
        for name, share in shares.items()
    }
    return work[queue] and meter.busy_slots * work[queue] / sum(work.values())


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
    seconds, target = duration.seconds + meter.gap_seconds, pool.autoscaling.target_wait_seconds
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
        guess = max(
            queue.job_seconds for count, queue in zip(counts, queues, strict=True) if count or not total
        )
        return f"{jobs}, at a guess of {float(f'{guess:.2g}'):g} s each until the first has ended"
    mean = sum(count * queue.job_seconds for count, queue in zip(counts, queues, strict=True)) / total
    return f"{jobs}, {float(f'{mean:.2g}'):g} s each"


def _describe_holds(held: Mapping[str, _Held]) -> str:
    largest = sorted(held.items(), key=lambda item: -item[1].jobs)[:MOST_HOLDS_NAMED]
    return "; ".join(
        f"{each.jobs:,} job{'' if each.jobs == 1 else 's'} in {name!r} held by {each.allowance.cause}"
        for name, each in largest
    )
