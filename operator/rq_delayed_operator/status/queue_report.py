"""What the status says of the queues' rules: those in force, and those that do nothing."""

from collections.abc import Iterator
from datetime import UTC, datetime

from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.rollout.queue_rules import are_in_force, flow_of, timer_has_settled
from rq_delayed_operator.snapshot.load import Load, QueueLoad
from rq_delayed_operator.snapshot.objects import Observed
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_operator.spec.status import KeyLimits, QueueStatus
from rq_delayed_protocol.load import Flow

_FIELDS = {"key_rate": "perKey.rate", "key_concurrency": "perKey.concurrency"}
_LAST_TIME = 10**11
"""A pause can be given any length, and a date can't have any year."""


def statuses(load: Load) -> list[QueueStatus]:
    return [
        _status(name, queue, flow, load.time)
        for name, queue in sorted(load.queues.items())
        if (flow := queue.flow) and (flow.has_rules or flow.by_hand or flow.held_by)
    ]


def gist(load: Load) -> object:
    """What must reach the status at once when it changes."""
    return [
        (name, flow.paused_by, flow.by_hand, flow.rate, flow.concurrency, flow.key_rate, flow.key_concurrency)
        for name, queue in load.queues.items()
        if (flow := queue.flow) and flow.has_rules
    ]


def warnings(spec: Spec, observed: Observed, load: Load | None, now: float) -> Iterator[Problem]:
    served = spec.served_queues
    if unused := ", ".join(repr(rules.name) for rules in spec.queues if rules.name not in served):
        cure = "correct the name, or add it to a pool"
        yield Problem("UnusedRules", f"spec.queues has rules for {unused}, which no pool serves: {cure}")
    if load is None:
        return
    ignored = [
        rules.name
        for rules in spec.queues
        if rules.name in served and not are_in_force(rules, flow_of(rules.name, load))
    ]
    has_others = ignored and all(flow_of(name, load).has_rules for name in ignored)
    if has_others and timer_has_settled(spec, observed, now):
        said = f"The rules of spec.queues for {', '.join(map(repr, ignored))} are not in force"
        yield Problem("OtherRules", f"{said}: does another resource on this Redis set others?")


def _status(name: str, queue: QueueLoad, flow: Flow, time: float) -> QueueStatus:
    until = None
    if flow.held_by in ("paused", "snoozed") and flow.resumes_in:
        # Rounded first: the timer subtracted this very time, and noise must not cause a write.
        until = datetime.fromtimestamp(min(round(time + flow.resumes_in, 3), _LAST_TIME), UTC)
    per_key = KeyLimits(rate=flow.key_rate, concurrency=flow.key_concurrency)
    return QueueStatus(
        name=name,
        paused_by=flow.paused_by or None,
        rate=flow.rate,
        concurrency=flow.concurrency,
        per_key=None if per_key == KeyLimits() else per_key,
        by_hand=[_FIELDS.get(limit, limit) for limit in flow.by_hand] or None,
        keys_with_own_limits=flow.keys_with_own_limits or None,
        waiting=queue.waiting,
        held_by=flow.held_by,
        held_until=f"{until:%Y-%m-%dT%H:%M:%SZ}" if until else None,
    )
