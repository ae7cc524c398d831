"""Gives a pool's pods their version, and under Handover a Deployment of their own.

Only the user's own spec names a version. What else goes into a pod, such as the operator's release or a
LimitRange, reaches the pool with its next deploy, and so replaces no pod by itself.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from rq_delayed_operator import names
from rq_delayed_operator.manifests.completion import find_container
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.manifests.platform import Platform, SecurityProfile
from rq_delayed_operator.names import Object
from rq_delayed_operator.snapshot.objects import container, has_own_pods, variable
from rq_delayed_operator.spec.environment import Variable
from rq_delayed_operator.spec.pool import Pool
from rq_delayed_operator.spec.resource import DelayedQueue

# On a pool's Deployments, where they restart nothing: digests of the spec that one is of, and its template.
SPEC_LABEL, TEMPLATE_LABEL = f"{names.GROUP}/spec", f"{names.GROUP}/template"
# The annotation that holds the last restart that a Deployment has had.
_RESTART = f"{names.GROUP}/restart"
_KEPT = "kept-"

# A field that is in neither of these is taken to change a worker's pod.
_NOT_FOR_WORKERS: dict[str, Any] = {
    **dict.fromkeys(["timer", "workers", "queues", "schedules", "console"], True),
    "redis": {"managed"},
}
_NOT_FOR_PODS = {"autoscaling", "suspend", "strategy", "disruption_budget", "protect_after_seconds"}


def _last_restart(resource: DelayedQueue, pool: Pool, live: Mapping[str, Object]) -> str | None:
    """It outlasts its annotation, whose removal would otherwise bring back the pods from before it."""
    had = [
        (each["metadata"]["creationTimestamp"], restart)
        for each in _of_pool(pool, live).values()
        if (restart := names.annotations(each).get(_RESTART))
    ]
    asked = resource.metadata.annotations.get(names.RESTART_ANNOTATION + pool.name)
    return asked or (max(had)[1] if had else None)


def spec_digest(resource: DelayedQueue, pool: Pool, platform: Platform, live: Mapping[str, Object]) -> str:
    """A change to the form of this list would replace every pool's pods at the upgrade."""
    shared = resource.spec.model_dump(exclude=_NOT_FOR_WORKERS, exclude_defaults=True, by_alias=True)
    if any(
        find_container(each, "worker").get("image")
        for each in (resource.spec.pod_template, pool.pod_template)
    ):
        del shared["image"]
    settings = [
        {field: value for field, value in shared.items() if value},
        pool.model_dump(exclude=_NOT_FOR_PODS, exclude_defaults=True, by_alias=True),
        pool.trial_failures,
        _last_restart(resource, pool, live),
        None if platform.security is SecurityProfile.DEFAULT else platform.security,
    ]
    return _digest(settings)


def deployment_name(resource: DelayedQueue, pool: Pool, digest: str, live: Mapping[str, Object]) -> str:
    """`live` are the resource's Deployments, by name."""
    plain = names.worker_name(resource.metadata.name, pool.name)
    if not pool.hands_over:
        return plain
    same = (
        name
        for name, each in _of_pool(pool, live).items()
        if has_own_pods(each) and names.has_labels(each, {SPEC_LABEL: digest})
    )
    return next(same, f"{plain}-{digest[:7]}")


def trial_failures(pool: Pool, name: str, live: Mapping[str, Object]) -> int:
    """A version with no predecessor has no trial: there is nothing to compare it with, or to go back to."""
    if name in live:
        has_trial = bool(variable(container(live[name], "worker"), Variable.TRIAL_FAILURES))
    else:
        has_trial = bool(_of_pool(pool, live))
    return pool.trial_failures if has_trial else 0


def versioned(
    resource: DelayedQueue, pool: Pool, deployment: Object, digest: str, deployments: Mapping[str, Object]
) -> Object:
    live = deployments.get(deployment["metadata"]["name"])
    if restart := _last_restart(resource, pool, deployments):
        deployment = merge(deployment, {"metadata": {"annotations": {_RESTART: restart}}})
    version, own = digest[:7], {}
    if pool.hands_over:
        # A spec that is applied again, after its Deployment has gone, gets a new trial.
        version += "-" + _digest([resource.metadata.uid, resource.metadata.generation])[:4]
        if live:
            version = live["spec"]["selector"]["matchLabels"].get(names.VERSION_LABEL, version)
        how_to_restart = names.restart_command(resource.metadata.name, pool.name)
        own = {
            "metadata": {"annotations": {"kubernetes.io/description": f"To restart: {how_to_restart}"}},
            "spec": {"selector": {"matchLabels": {names.VERSION_LABEL: version}}},
        }
    template = merge(deployment["spec"]["template"], {"metadata": {"labels": {names.VERSION_LABEL: version}}})
    template, mark = _template_in_force(template, digest, live)
    labelled: Object = merge(
        merge(deployment, own), {"metadata": {"labels": {SPEC_LABEL: digest, TEMPLATE_LABEL: mark}}}
    )
    return labelled | {"spec": labelled["spec"] | {"template": template}}


def _template_in_force(today: Object, digest: str, live: Object | None) -> tuple[Object, str]:
    """With its label. An earlier one for the same spec is kept, until a person edits it."""
    mark = _digest(today)
    if live and names.has_labels(live, {SPEC_LABEL: digest}):
        earlier, marked = live["spec"]["template"], live["metadata"]["labels"].get(TEMPLATE_LABEL, "")
        as_kept = _KEPT + _digest(earlier["spec"])
        if marked == as_kept or not (marked == mark or marked.startswith(_KEPT)):
            return earlier, as_kept
    return today, mark


def _of_pool(pool: Pool, live: Mapping[str, Object]) -> dict[str, Object]:
    return {
        name: each
        for name, each in live.items()
        if names.has_labels(each, {names.POOL_LABEL: pool.name}) and not names.is_terminating(each)
    }


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
