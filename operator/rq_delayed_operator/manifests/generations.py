"""Gives timers a document with the generation in which it last changed, so other edits restart no timer."""

from rq_delayed_operator.manifests.common import literal
from rq_delayed_operator.manifests.environment import Setting
from rq_delayed_operator.names import Object
from rq_delayed_operator.snapshot.objects import container, variable
from rq_delayed_operator.spec.environment import Variable
from rq_delayed_operator.spec.resource import DelayedQueue


def with_generation(
    resource: DelayedQueue, live_timer: Object | None, document: str, variables: tuple[Variable, Variable]
) -> dict[Variable, Setting]:
    """`variables` are the document's and the generation's."""
    of_document, of_generation = variables
    kept = live_timer and has(live_timer, of_document, document) and _value(live_timer, of_generation)
    return {of_document: document, of_generation: kept or resource.metadata.generation}


def has(timer: Object, name: Variable, document: str) -> bool:
    return _value(timer, name) == literal(document)


def _value(timer: Object, name: Variable) -> str | None:
    return variable(container(timer, "timer"), name)
