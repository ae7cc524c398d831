"""Passes the rules of `spec.queues` to a resource's timers."""

from pydantic import TypeAdapter

from rq_delayed_operator.manifests import generations
from rq_delayed_operator.manifests.environment import Setting
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.environment import Variable
from rq_delayed_operator.spec.resource import DelayedQueue, Spec
from rq_delayed_protocol.rules import QueueRules

_ADAPTER = TypeAdapter(list[QueueRules])


def settings(resource: DelayedQueue, live_timer: Object | None) -> dict[Variable, Setting]:
    """Also when there are no rules: that is what removes the last one from Redis."""
    variables = (Variable.QUEUES_JSON, Variable.QUEUES_GENERATION)
    return generations.with_generation(resource, live_timer, _document(resource.spec), variables)


def has_rules_of(spec: Spec, timer: Object) -> bool:
    return generations.has(timer, Variable.QUEUES_JSON, _document(spec))


def _document(spec: Spec) -> str:
    in_order = sorted(spec.queues, key=lambda rules: rules.name)
    return _ADAPTER.dump_json(in_order, by_alias=True, exclude_defaults=True).decode()
