"""Which children to make, change and delete, and which edits by hand that undoes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from rq_delayed_operator import names
from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.plan.snapshot import Answer
from rq_delayed_operator.plan.writes import Apply, Delete, MakeSecret, NeededBy, RestoreTemplate, Step
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.snapshot.objects import Observed, has_own_pods, is_owned
from rq_delayed_operator.spec.mistakes import Mistake

KINDS = {kind.name: kind for kind in names.CHILD_KINDS}
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


class Applied(NamedTuple):
    """A child's last manifest, and what the API server made of it with its defaults."""

    manifest: Object
    result: Object

    @classmethod
    def of(cls, manifest: Object, result: Object) -> Self:
        return cls(_essence(manifest), _essence(result))


def steps(
    wanted: Sequence[Object],
    observed: Observed,
    mistakes: Sequence[Mistake],
    applied: Mapping[str, Applied],
    restores: Mapping[str, Step],
) -> Iterator[Step]:
    for manifest in wanted:
        kind = KINDS[manifest["kind"]]
        live = observed.objects[kind].get(manifest["metadata"]["name"])
        if title(manifest) in restores:
            yield restores[title(manifest)]
        elif not is_held_back(manifest, mistakes) and differs(manifest, live, applied.get(title(manifest))):
            yield _step(manifest, Apply(kind, manifest, live))
    for kind, live in surplus(wanted, observed):
        name = live["metadata"]["name"]
        yield Step(f"Deleting {kind.name} {name}", [Delete(kind, name)])


def in_stages(steps: Sequence[Step]) -> list[list[Step]]:
    """A Secret must exist, and a Service's name must resolve, before a pod asks for it."""

    def stage(step: Step) -> int:
        if isinstance(first := step.writes[0], MakeSecret):
            return 0
        return 1 if isinstance(first, Apply) and first.kind is names.SERVICE else 2

    return [[step for step in steps if stage(step) == number] for number in range(3)]


def take_answers(
    answers: Sequence[Answer], applied: Mapping[str, Applied]
) -> tuple[Mapping[str, Applied], list[Notice], dict[str, Step]]:
    """What has been applied by now, what to tell of it, and by title the templates to put back."""
    notices: list[Notice] = []
    restores = {}
    for write, result in answers:
        what, new = title(write.manifest), Applied.of(write.manifest, result)
        last = applied.get(what)
        notices += filter(None, [news(what, write.live, new, last)])
        if write.live and (template := template_to_restore(write.live, new, last)):
            name = write.manifest["metadata"]["name"]
            restores[what] = _step(write.manifest, RestoreTemplate(write.kind, name, template))
        else:
            applied = {**applied, what: new}
    return applied, notices, restores


def title(manifest: Object) -> str:
    return f"{manifest['kind']} {manifest['metadata']['name']}"


def _step(manifest: Object, write: Apply | RestoreTemplate) -> Step:
    needed_by = NeededBy.CONSOLE if names.is_console(manifest) else NeededBy.JOBS
    return Step(f"{title(manifest)} (from {source(manifest)})", [write], needed_by)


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


def differs(manifest: Object, live: Object | None, last: Applied | None) -> bool:
    return live is None or names.is_terminating(live) or last != Applied.of(manifest, live)


def obstacle(manifest: Object, live: Object, *, name: str, uid: str) -> Problem | None:
    """Why the object that has a child's name can't be made that child. The resource has `name` and `uid`."""
    is_ours = is_owned(live, name=name, uid=uid)
    if not (is_ours or _is_being_collected(live, name)):
        cure = "delete it, or rename the DelayedQueue or the pool"
        return Problem("NameClash", f"{title(manifest)} exists and belongs to something else: {cure}")
    if names.is_terminating(live) or not is_ours:
        return Problem("Progressing", f"Waiting for the old {title(manifest)} to go")
    return None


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
    if last and _is_pool(live) and has_own_pods(live) and _restarted_at(live) != _restarted_at(last.result):
        labels = live["metadata"]["labels"]
        command = names.restart_command(labels[names.NAME_LABEL], labels[names.POOL_LABEL])
        said = f"{what} was restarted by hand, which gives its jobs only the grace period"
        return Notice.warning(
            "RestartedByHand", f"{said}. To let running jobs finish, restart a pool with `{command}`"
        )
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
        said = f"{what} keeps a setting that was added by hand, and that the DelayedQueue lacks"
        return Notice.warning("Edited", f"{said}. Remove it, or put it in the DelayedQueue")
    return None


def surplus(wanted: Sequence[Object], observed: Observed) -> list[tuple[Kind, Object]]:
    keep = {(manifest["kind"], manifest["metadata"]["name"]) for manifest in wanted}
    # pools.py deletes a pool's older versions, once their jobs have ended.
    older = (each for pool in observed.wanted for each in observed.deployments(pool))
    keep |= {(names.DEPLOYMENT.name, each["metadata"]["name"]) for each in older}
    return [
        (kind, live)
        for kind in names.CHILD_KINDS
        for name, live in observed.objects[kind].items()
        if (kind.name, name) not in keep and not names.is_terminating(live)
    ]


def _restarted_at(workload: Object) -> str | None:
    return names.annotations(workload["spec"]["template"]).get(_RESTARTED_AT)


def _is_pool(obj: Object) -> bool:
    return "replicas" in obj["spec"] and names.has_labels(obj, {names.COMPONENT_LABEL: "worker"})


def _is_being_collected(obj: Object, resource: str) -> bool:
    """A child of an earlier resource of this name is about to go, which is no clash."""
    return any(
        (owner["kind"], owner["name"]) == (names.DELAYED_QUEUE.name, resource)
        for owner in obj["metadata"].get("ownerReferences", [])
    )


def _essence(obj: Object) -> Object:
    """The parts whose change calls for an apply. A pool's replicas are left to pools.py."""
    metadata = obj["metadata"]
    return {
        "uid": metadata.get("uid"),
        "labels": metadata.get("labels"),
        "owners": metadata.get("ownerReferences"),
        "spec": obj["spec"] | ({"replicas": None} if _is_pool(obj) else {}),
    }
