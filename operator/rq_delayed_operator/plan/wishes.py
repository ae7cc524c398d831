"""What a resource asks for, with all that its spec leaves open settled by what is running."""

from dataclasses import dataclass

from rq_delayed_operator import manifests, names
from rq_delayed_operator.manifests import versions
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.manifests.surroundings import platform_of
from rq_delayed_operator.names import Object
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.snapshot.objects import Observed, condition, has_own_pods
from rq_delayed_operator.spec import mistakes
from rq_delayed_operator.spec.mistakes import Mistake
from rq_delayed_operator.spec.pool import Pool
from rq_delayed_operator.spec.resource import DelayedQueue

# With any other reason for its generation, a resource's pools are as its spec says.
_NOT_APPLIED = ("InvalidSpec", "NameClash", "Progressing", "ReconcileFailed", "Rejected")


@dataclass(frozen=True)
class Wishes:
    revision: int
    """Of the objects from which they were read."""
    resource: DelayedQueue | None
    """Without one, the mistakes say why."""
    mistakes: list[Mistake]
    platform: Platform
    deployments: dict[str, Object]
    """The live ones, each labelled with the spec that it is of."""
    wanted: dict[str, str]
    """By pool, the name of its Deployment."""


def read(observed: Observed, chart: Platform, last: Wishes | None) -> Wishes:
    (resource, found), platform = mistakes.read(observed.resource), platform_of(chart, observed)
    live = dict(observed.objects[names.DEPLOYMENT])
    if resource is None:
        return Wishes(observed.revision, None, found, platform, live, {})
    pools = [_with_strategy(pool, observed) for pool in resource.spec.workers]
    resource = resource.model_copy(update={"spec": resource.spec.model_copy(update={"workers": pools})})
    for pool in pools:
        if stored := _stored_without_a_label(pool, observed, last):
            label = {versions.SPEC_LABEL: versions.spec_digest(resource, pool, platform, live)}
            live[stored["metadata"]["name"]] = merge(stored, {"metadata": {"labels": label}})
    wanted = manifests.pool_deployments(resource, platform, live)
    return Wishes(
        observed.revision, resource, found + _awaiting_restore(resource, observed), platform, live, wanted
    )


def _with_strategy(pool: Pool, observed: Observed) -> Pool:
    """A pool that runs as one plain Deployment keeps it. `kubectl apply` may drop its stored strategy."""
    live = observed.deployments(pool.name)
    if pool.strategy.type or not live or any(map(has_own_pods, live)):
        return pool
    return pool.model_copy(update={"strategy": pool.strategy.model_copy(update={"type": "RollingUpdate"})})


def _stored_without_a_label(pool: Pool, observed: Observed, last: Wishes | None) -> Object | None:
    """The Deployment that an earlier release has made of this very spec, going by the status that it left."""
    ready, live = condition(observed.resource, "Ready"), observed.deployments(pool.name)
    generation = observed.resource["metadata"]["generation"]
    if any(versions.SPEC_LABEL in each["metadata"]["labels"] for each in live):
        return None
    if last and last.resource and last.resource.metadata.generation == generation:
        # The status may be our own by now, and tell that the label can't be written.
        known = (last.deployments.get(each["metadata"]["name"], each) for each in live)
        was_applied = any(versions.SPEC_LABEL in each["metadata"]["labels"] for each in known)
    else:
        was_applied = ready.get("observedGeneration") == generation and ready["reason"] not in _NOT_APPLIED
    if not was_applied:
        return None
    same_kind = [each for each in live if has_own_pods(each) == pool.hands_over]
    orders = {names.annotations(each).get(names.ORDER_ANNOTATION, "").zfill(9): each for each in same_kind}
    return orders[max(orders)] if orders else None


def _awaiting_restore(resource: DelayedQueue, observed: Observed) -> list[Mistake]:
    """Timers would fire schedules into the empty Redis, and workers would run them."""
    is_asked = resource.metadata.annotations.get(names.AWAIT_RESTORE_ANNOTATION, "false").lower() != "false"
    if not is_asked or names.timer_name(observed.name) in observed.objects[names.DEPLOYMENT]:
        return []
    command = f"kubectl annotate dq {resource.metadata.name} {names.AWAIT_RESTORE_ANNOTATION}-"
    problem = Problem("AwaitingRestore", f"Timers and workers wait. Restore the backup, and run `{command}`")
    return [Mistake({names.COMPONENT_LABEL: component}, problem) for component in ("timer", "worker")]
