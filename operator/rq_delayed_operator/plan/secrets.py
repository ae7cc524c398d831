"""The Secrets that the operator makes. It can't read them, so it goes by the signs that one is missing."""

from collections.abc import Iterator, Sequence
from functools import partial

from rq_delayed_operator import names
from rq_delayed_operator.manifests import console, redis
from rq_delayed_operator.names import Object
from rq_delayed_operator.plan.writes import AnnotateTemplate, MakeSecret, NeededBy, Step
from rq_delayed_operator.snapshot import health
from rq_delayed_operator.snapshot.objects import Observed
from rq_delayed_operator.spec.resource import DelayedQueue

RENEWED_ANNOTATION = f"{names.GROUP}/password-made-at"
"""On each pod template that was restarted for a new password. From any one, a later pass does the rest."""


def password_made_at(observed: Observed, new_secrets: Sequence[Object], known: str) -> str:
    """When the operator last made Redis's Secret, as a timestamp, or nothing if there is no sign of that."""
    made = (
        each["creationTimestamp"] for each in new_secrets if each["name"] == names.redis_name(observed.name)
    )
    return max([known, *made])


def steps(resource: DelayedQueue, observed: Observed, made_at: str) -> Iterator[Step]:
    if resource.spec.redis.to_manage:
        name = names.redis_name(observed.name)
        if not observed.redis() or _is_missed(name, observed):
            yield Step(f"Making Secret {name}", [MakeSecret(partial(redis.secret, resource))])
        yield from _restarts(observed, made_at)
    name = names.console_name(observed.name)
    owner = observed.objects[names.DEPLOYMENT].get(name)
    if not (resource.spec.console_to_run and owner and names.is_console(owner)) or names.is_terminating(
        owner
    ):
        return
    # Only while no console runs, so that the token in the Secret is always the one in force.
    runs = any(pod["status"].get("phase") == "Running" for pod in observed.live_pods("console"))
    if not runs or _is_missed(name, observed):
        make = MakeSecret(partial(console.secret, resource, owner))
        yield Step(f"Making Secret {name}", [make], NeededBy.CONSOLE)


def _restarts(observed: Observed, made_at: str) -> Iterator[Step]:
    """Whatever is older than the Secret has the password of one that was deleted."""
    kinds = (names.STATEFUL_SET, names.DEPLOYMENT)
    workloads = [(kind, name, each) for kind in kinds for name, each in observed.objects[kind].items()]
    made_at = max([made_at, *(_renewed(each) for _, _, each in workloads)])
    for kind, name, each in workloads:
        if each["metadata"]["creationTimestamp"] < made_at != _renewed(each):
            restart = AnnotateTemplate(kind, name, {RENEWED_ANNOTATION: made_at})
            yield Step(f"Restarting {kind.name} {name} with Redis's new password", [restart])


def _renewed(workload: Object) -> str:
    return names.annotations(workload["spec"]["template"]).get(RENEWED_ANNOTATION, "")


def _is_missed(secret: str, observed: Observed) -> bool:
    faults = (*health.faults(observed), *health.console_faults(observed))
    return any(f'secret "{secret}" not found' in fault.message for fault in faults)
