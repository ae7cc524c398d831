"""Which children to make, change and delete, and which edits by hand that undoes."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple, Self

from rq_delayed_operator import health, names
from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.mistakes import Mistake
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.observed import Observed, is_owned
from rq_delayed_operator.spec.resource import DelayedQueue


class Change(Enum):
    NONE = auto()
    CREATE = auto()
    UPDATE = auto()
    CLASH = auto()
    """The name is taken by an object that is not ours."""
    WAIT = auto()
    """The name is about to be free."""


class Applied(NamedTuple):
    """A child's last manifest, and what the API server made of it with its defaults."""

    manifest: Object
    result: Object

    @classmethod
    def of(cls, manifest: Object, result: Object) -> Self:
        return cls(_essence(manifest), _essence(result))


def title(obj: Object, kind: Kind) -> str:
    return f"{kind.name} {obj['metadata']['name']}"


def source(manifest: Object) -> str:
    """The fields of the resource in which to look for the mistake, if the API server rejects a child."""
    labels = manifest["metadata"]["labels"]
    return {
        "redis": "spec.redis",
        "timer": "spec.timer and spec",
        "console": "spec.console and spec",
        "worker": f"spec.workers[{labels.get(names.POOL_LABEL)}] and spec",
    }[labels[names.COMPONENT_LABEL]]


def is_held_back(manifest: Object, mistakes: Sequence[Mistake]) -> bool:
    """A workload with a mistake stays as it is, so the pods that it has go on."""
    is_workload = "template" in manifest["spec"]
    return is_workload and any(names.has_labels(manifest, mistake.selector) for mistake in mistakes)


def change(resource: DelayedQueue, manifest: Object, live: Object | None, last: Applied | None) -> Change:
    if live is None:
        return Change.CREATE
    if not is_owned(live, name=resource.metadata.name, uid=resource.metadata.uid):
        return Change.WAIT if _is_being_collected(live, resource) else Change.CLASH
    if names.is_terminating(live):
        return Change.WAIT
    return Change.NONE if last == Applied.of(manifest, live) else Change.UPDATE


def as_update(manifest: Object, live: Object) -> Object:
    current = {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}}
    if _is_pool(manifest):
        # Leaving the replicas out would reset them to one.
        current["spec"] = {"replicas": live["spec"]["replicas"]}
    update: Object = merge(manifest, current)
    return update


def template_to_restore(live: Object, new: Applied, last: Applied | None) -> Object | None:
    """After an apply has undone an edit by hand, the template from before that edit, if it is not back.

    `kubectl rollout undo` also brings back fields that the spec no longer has, and an apply leaves those.
    """
    if not last or last.manifest != new.manifest or last.result["uid"] != new.result["uid"]:
        return None
    before, edited, after = (each["spec"].get("template") for each in (last.result, live, new.result))
    return before if after not in (before, edited) else None


def news(what: str, live: Object | None, new: Applied, last: Applied | None) -> Notice | None:
    """What a person should know of a child that has just been applied."""
    if live is None:
        return Notice.warning("Reverted", f"{what} was deleted, and has been made again") if last else None
    before, after = live["spec"], new.result["spec"]
    if not last or last.manifest != new.manifest:
        is_rollout = before.get("template") != after.get("template")
        return Notice.normal("RollingOut", f"{what} is replacing its pods") if is_rollout else None
    if _essence(live) != new.result:
        cure = "To change it or to go back, edit the DelayedQueue"
        return Notice.warning("Reverted", f"{what} was changed by hand, and has been put back. {cure}")
    if after.get("paused") and not last.result["spec"].get("paused"):
        return Notice.warning(
            "Paused", f"{what} was paused by hand: no edit reaches its pods until it resumes"
        )
    # Not its annotations, by which `kubectl rollout restart` works.
    if "template" in after and after["template"]["spec"] != last.result["spec"]["template"]["spec"]:
        return Notice.warning("Edited", f"{what} was given by hand what the DelayedQueue lacks, and keeps it")
    return None


def surplus(wanted: Sequence[Object], observed: Observed) -> list[tuple[Kind, Object]]:
    keep = {(manifest["kind"], manifest["metadata"]["name"]) for manifest in wanted}
    # The scaler deletes a pool's older versions, once their jobs have ended.
    older = (each for pool in observed.wanted for each in observed.deployments(pool))
    keep |= {(names.DEPLOYMENT.name, each["metadata"]["name"]) for each in older}
    return [
        (kind, live)
        for kind in names.CHILD_KINDS
        for name, live in observed.objects[kind].items()
        if (kind.name, name) not in keep and not names.is_terminating(live)
    ]


def lacks_secret(resource: DelayedQueue, observed: Observed) -> bool:
    """The operator can't read Secrets, so it goes by the signs: no Redis yet, or a pod that misses it."""
    name = names.redis_name(resource.metadata.name)
    return resource.spec.redis.to_manage is not None and (
        name not in observed.objects[names.STATEFUL_SET] or _is_missed(name, observed)
    )


def may_lack_token(observed: Observed) -> bool:
    """Only while no console runs, so that the token in the Secret is always the one in force."""
    name = names.console_name(observed.name)
    deployment = observed.objects[names.DEPLOYMENT].get(name)
    if not (deployment and names.is_console(deployment)) or names.is_terminating(deployment):
        return False
    return not observed.live_pods("console") or _is_missed(name, observed)


def _is_missed(secret: str, observed: Observed) -> bool:
    faults = (*health.faults(observed), *health.console_faults(observed))
    return any(f'secret "{secret}" not found' in fault.message for fault in faults)


def _is_pool(obj: Object) -> bool:
    return "replicas" in obj["spec"] and names.has_labels(obj, {names.COMPONENT_LABEL: "worker"})


def _is_being_collected(obj: Object, resource: DelayedQueue) -> bool:
    """A child of an earlier resource of this name is about to go, which is no clash."""
    return any(
        (owner["kind"], owner["name"]) == (names.DELAYED_QUEUE.name, resource.metadata.name)
        for owner in obj["metadata"].get("ownerReferences", [])
    )


def _essence(obj: Object) -> Object:
    """The parts whose change calls for an apply. A pool's replicas are the scaler's business."""
    metadata = obj["metadata"]
    return {
        "uid": metadata.get("uid"),
        "labels": metadata.get("labels"),
        "owners": metadata.get("ownerReferences"),
        "spec": obj["spec"] | ({"replicas": None} if _is_pool(obj) else {}),
    }
