"""Passes the rules of `spec.queues` to a resource's timers."""

from pydantic import TypeAdapter

from rq_delayed_operator.manifests.common import literal
from rq_delayed_operator.manifests.environment import Setting
from rq_delayed_operator.names import Object
from rq_delayed_operator.observed import container
from rq_delayed_operator.spec.environment import Variable
from rq_delayed_operator.spec.resource import DelayedQueue, Spec
from rq_delayed_protocol.rules import QueueRules

_ADAPTER = TypeAdapter(list[QueueRules])


def settings(resource: DelayedQueue, live_timer: Object | None) -> dict[Variable, Setting]:
    """The generation is the one in which the rules last changed, so other edits restart no timer."""
    unchanged = live_timer and has_rules_of(resource.spec, live_timer)
    kept = _value(live_timer, Variable.QUEUES_GENERATION) if live_timer and unchanged else None
    return {
        # Also when it is empty: that is what removes the last rule from Redis.
        Variable.QUEUES_JSON: _document(resource.spec),
        Variable.QUEUES_GENERATION: kept or resource.metadata.generation,
    }


def has_rules_of(spec: Spec, timer: Object) -> bool:
    return _value(timer, Variable.QUEUES_JSON) == literal(_document(spec))


def _document(spec: Spec) -> str:
    in_order = sorted(spec.queues, key=lambda rules: rules.name)
    return _ADAPTER.dump_json(in_order, by_alias=True, exclude_defaults=True).decode()


def _value(timer: Object, variable: Variable) -> str | None:
    variables = container(timer, "timer").get("env", [])
    return next((each.get("value") for each in variables if each["name"] == variable), None)
