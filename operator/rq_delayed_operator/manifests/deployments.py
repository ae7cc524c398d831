"""The Deployments of the timer and of each pool."""

from collections.abc import Mapping, Sequence

from rq_delayed_operator import names
from rq_delayed_operator.manifests import completion, queues, schedules, sigterm, versions
from rq_delayed_operator.manifests.common import child, literal, pod_template, probe, service
from rq_delayed_operator.manifests.environment import Setting, ca_volume, variables
from rq_delayed_operator.manifests.platform import Platform, SecurityProfile
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.disruption import DisruptionBudget, Strategy
from rq_delayed_operator.spec.environment import Variable
from rq_delayed_operator.spec.pool import Pool
from rq_delayed_operator.spec.resource import DelayedQueue

MARKS_DIRECTORY = "/etc/rq-delayed/pod"
MARKS = {"retire": names.RETIRE_ANNOTATION, "verdict": names.VERDICT_ANNOTATION}
"""The files in it, through which a running worker sees the operator's annotations on its pod."""


def timer(resource: DelayedQueue, platform: Platform, live: Object | None, image: str) -> list[Object]:
    name = names.timer_name(resource.metadata.name)
    selector = names.selector(resource.metadata.name, "timer")
    container = _container(resource, "timer", ["--", *resource.spec.served_queues], ready_path="/healthz") | {
        "env": variables(resource, schedules.settings(resource, live) | queues.settings(resource, live)),
        "envFrom": resource.spec.env_from,
        "image": image,
        "resources": resource.spec.timer.resources.to_object(),
        "securityContext": {"readOnlyRootFilesystem": True},
    }
    spread = {
        "topologyKey": "kubernetes.io/hostname",
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": selector},
        "matchLabelKeys": ["pod-template-hash"],  # Pods that a rollout is about to remove don't count.
    }
    template = pod_template(
        resource,
        selector,
        platform,
        container=container,
        spec={"automountServiceAccountToken": False, "topologySpreadConstraints": [spread]},
        overrides=[ca_volume(resource, "timer"), resource.spec.timer.pod_template],
    )
    if resource.spec.command:  # The timer itself writes no file.
        template = completion.with_writable_tmp(template, "timer")
    template = sigterm.never_lost(completion.with_startup_probe(template, "timer"), "timer")
    return [
        service(resource, name, selector, "http", names.HTTP_PORT),
        _deployment(resource, name, selector, template, resource.spec.timer.replicas, Strategy()),
        _budget(resource, name, selector, DisruptionBudget(max_unavailable=1)),
    ]


def workers(
    resource: DelayedQueue, pool: Pool, platform: Platform, live: Mapping[str, Object]
) -> list[Object]:
    """The replicas are those of a new pool; a running pool keeps its own."""
    selector = names.selector(resource.metadata.name, "worker", pool.name)
    digest = versions.spec_digest(resource, pool, platform, live)
    name = versions.deployment_name(resource, pool, digest, live)
    trial_failures = versions.trial_failures(pool, name, live)
    settings: dict[Variable, Setting] = {
        Variable.PROCESSES: pool.processes,
        Variable.CONCURRENCY: pool.concurrency,
        **_jobs_per_process(pool),
        Variable.UNWIND: None if pool.unwind is None else str(pool.unwind).lower(),
        Variable.GRACE_PERIOD: pool.termination_grace_period_seconds,
        Variable.ON_INTERRUPT: pool.on_interrupt,
        Variable.POOL: pool.name,
        Variable.POD: {"fieldRef": {"fieldPath": "metadata.name"}},
        Variable.RETIRE_FILE: f"{MARKS_DIRECTORY}/retire",
        Variable.VERSION: {"fieldRef": {"fieldPath": f"metadata.labels['{names.VERSION_LABEL}']"}},
        Variable.WAIT_FOR_CODE: pool.wait_for_code_seconds,
        Variable.FAILURE_TTL: pool.failure_ttl_seconds,
        Variable.TRIAL_FAILURES: trial_failures or None,
        Variable.VERDICT_FILE: f"{MARKS_DIRECTORY}/verdict" if trial_failures else None,
    }
    args = [*_flags(pool), *pool.args, "--", *pool.queues]
    container = _container(resource, "worker", args, ready_path="/readyz") | {
        "env": variables(resource, settings, pool.env),
        "envFrom": [*resource.spec.env_from, *pool.env_from],
        "resources": pool.resources.to_object() if pool.resources else {},
        "volumeMounts": [{"name": "rq-delayed", "mountPath": MARKS_DIRECTORY, "readOnly": True}],
    }
    if platform.security is SecurityProfile.STRICT:
        container["securityContext"] = {"readOnlyRootFilesystem": True}
    marks = [
        {"path": file, "fieldRef": {"fieldPath": f"metadata.annotations['{annotation}']"}}
        for file, annotation in MARKS.items()
    ]
    template = pod_template(
        resource,
        selector,
        platform,
        container=container,
        spec={
            "terminationGracePeriodSeconds": pool.termination_grace_period_seconds,
            "volumes": [{"name": "rq-delayed", "downwardAPI": {"items": marks}}],
        },
        overrides=[ca_volume(resource, "worker"), resource.spec.pod_template, pool.pod_template],
    )
    if pool.resources is None:
        template = completion.with_requests(template, "worker", platform)
    for complete in (completion.with_startup_probe, completion.with_writable_tmp, sigterm.never_lost):
        template = complete(template, "worker")
    replicas = 0 if pool.suspend else pool.autoscaling.min_replicas
    deployment = _deployment(resource, name, selector, template, replicas, pool.strategy)
    made = [versions.versioned(resource, pool, deployment, digest, live)]
    if budget := pool.disruption_budget:
        made.append(_budget(resource, names.worker_name(resource.metadata.name, pool.name), selector, budget))
    return made


def _jobs_per_process(pool: Pool) -> dict[Variable, Setting]:
    """Only the worker knows the default, since `args` and the app's own worker class take part in it."""
    if pool.max_jobs_per_process != 0:
        return {Variable.MAX_JOBS_PER_PROCESS: pool.max_jobs_per_process}
    # The workers of 0.1 refuse a 0. The empty value hides any limit in `env`, `envFrom` or the image.
    return {Variable.MAX_JOBS_PER_PROCESS: "", Variable.LASTING_PROCESSES: "true"}


def _flags(pool: Pool) -> list[str]:
    values = {"--app": pool.app, "--lifespan": pool.lifespan, "--max-memory": pool.max_memory}
    return [f"{flag}={value}" for flag, value in values.items() if value is not None]


def _container(resource: DelayedQueue, command: str, args: Sequence[str], *, ready_path: str) -> Object:
    return {
        "name": command,
        "image": resource.spec.image,
        # In place of the image's entrypoint, so that no shell stands between SIGTERM and the drain.
        "command": [*map(literal, resource.spec.command), "rq-delayed"],
        "args": [command, *map(literal, args)],
        "ports": [{"name": "http", "containerPort": names.HTTP_PORT}],
        "readinessProbe": probe(ready_path, period=2),
        "livenessProbe": probe("/healthz", period=10),
    }


def _deployment(
    resource: DelayedQueue,
    name: str,
    selector: dict[str, str],
    template: Object,
    replicas: int,
    strategy: Strategy,
) -> Object:
    # Under Handover a template never changes, but for `kubectl rollout restart`.
    rolling = {"type": "RollingUpdate", "rollingUpdate": strategy.rolling_update.to_object()}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": selector},
        "strategy": {"type": "Recreate"} if strategy.type == "Recreate" else rolling,
        "template": template,
    }
    return child(resource, names.DEPLOYMENT, name, selector, spec)


def _budget(resource: DelayedQueue, name: str, selector: dict[str, str], budget: DisruptionBudget) -> Object:
    # AlwaysAllow: pods that can't get ready must not hold up a node's drain.
    spec = {"selector": {"matchLabels": selector}, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    return child(resource, names.DISRUPTION_BUDGET, name, selector, spec | budget.to_object())
