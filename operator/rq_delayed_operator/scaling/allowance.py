"""The most slots that a queue's rules let it fill, over all pools, within a pod's lead time."""

from typing import NamedTuple

from rq_delayed_operator.snapshot.load import QueueLoad

HEADROOM = 1.15
"""A start that finds no free slot is never made up for, so a rate needs more slots than its mean."""
LEAST_LEAD_SECONDS = 2
"""Readings are a second apart, and the gap between two starts of a rate must not look like a pause."""


class Allowance(NamedTuple):
    slots: float
    cause: str
    """Ends the sentence "the jobs are held by"."""
    is_exact: bool = True
    """False for an estimate, which moves with the jobs' durations and keys."""


def allowance(queue: QueueLoad, job_seconds: float, lead_seconds: float) -> Allowance | None:
    """That of the tightest rule, or None if there is no rule."""
    if not (flow := queue.flow):
        return None
    lead, by_rate = max(lead_seconds, LEAST_LEAD_SECONDS), f"a rate of {flow.rate}"
    if flow.opens_in is None or flow.opens_in > lead:
        return Allowance(
            0, "a pause" if flow.paused_by else "a snooze" if flow.held_by == "snoozed" else by_rate
        )

    limits = []
    if flow.held_by == "snoozed":  # The next job may well snooze too, and more pods would only ask sooner.
        limits.append(Allowance(max(1, queue.running), "a snooze"))
    if flow.concurrency:
        limits.append(Allowance(flow.concurrency, f"a concurrency of {flow.concurrency:,}"))
    if rate := flow.starts_per_second:
        # Long jobs take a while to fill their slots, and pods for the later ones can start later.
        within_lead = queue.running + 1 + rate * (lead - flow.opens_in)
        limits.append(Allowance(min(rate * job_seconds * HEADROOM, within_lead), by_rate, is_exact=False))
    if flow.key_slots is not None:
        slots = flow.key_slots * (HEADROOM if flow.key_rate else 1)
        # The timer's estimate leaves out the coming runs of recurring schedules, which have no key.
        limits.append(Allowance(slots if queue.waiting else max(slots, 1), "limits on keys", is_exact=False))
    return min(limits, key=lambda limit: limit.slots, default=None)
