"""Compares `spec.queues` with the rules that are in force in Redis, as a timer reports them."""

from rq_delayed_operator import names
from rq_delayed_operator.manifests.queues import has_rules_of
from rq_delayed_operator.snapshot.load import Load
from rq_delayed_operator.snapshot.objects import Observed, is_ready, is_up_to_date, seconds_so
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_protocol.load import Flow
from rq_delayed_protocol.rules import KeyRules, QueueRules, Rate

SETTLING_SECONDS = 15
"""By then a new timer has taken over from the last one, and its readings have arrived."""


def flow_of(queue: str, load: Load | None) -> Flow:
    """One with no rules, if none is reported."""
    return (load and queue in load.queues and load.queues[queue].flow) or Flow()


def are_in_force(rules: QueueRules, flow: Flow) -> bool:
    """Whether all that they ask for holds. A limit that a person has overridden counts."""
    per_key = rules.per_key or KeyRules()
    stated = {
        "rate": rules.rate and str(Rate.parse(rules.rate)),
        "concurrency": rules.concurrency,
        "key_rate": per_key.rate and str(Rate.parse(per_key.rate)),
        "key_concurrency": per_key.concurrency,
    }
    return (not rules.paused or "resource" in flow.paused_by) and all(
        name in flow.by_hand or getattr(flow, name) == value for name, value in stated.items() if value
    )


def timer_has_rules(spec: Spec, observed: Observed) -> bool:
    """Whether every timer was given these rules."""
    timer = observed.objects[names.DEPLOYMENT].get(names.timer_name(observed.name))
    return bool(timer and is_up_to_date(timer) and has_rules_of(spec, timer))


def timer_has_settled(spec: Spec, observed: Observed, now: float) -> bool:
    """Whether timers that were given these rules have had time to copy them."""
    return timer_has_rules(spec, observed) and any(
        is_ready(pod) and seconds_so(pod, now) >= SETTLING_SECONDS for pod in observed.live_pods("timer")
    )
