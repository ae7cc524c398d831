"""The kinds, names and labels by which a DelayedQueue's objects are found."""

from typing import Any, NamedTuple

Object = dict[str, Any]
"""A Kubernetes object, or a part of one, as JSON."""

GROUP = "rq-delayed.io"
VERSION = "v1alpha1"
MANAGER = "rq-delayed"

NAME_LABEL = f"{GROUP}/name"
POOL_LABEL = f"{GROUP}/pool"
VERSION_LABEL = f"{GROUP}/version"
COMPONENT_LABEL = "app.kubernetes.io/component"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"

RETIRE_ANNOTATION = f"{GROUP}/retire"
RELEASED_ANNOTATION = f"{GROUP}/released"
DELETION_COST_ANNOTATION = "controller.kubernetes.io/pod-deletion-cost"
VERDICT_ANNOTATION = f"{GROUP}/verdict"

# A person sets these on the resource. The first ends in a pool's name.
RESTART_ANNOTATION = f"restart.{GROUP}/"
AWAIT_RESTORE_ANNOTATION = f"{GROUP}/await-restore"

# On a version's Deployment.
STAGE_ANNOTATION = f"{GROUP}/stage"
ORDER_ANNOTATION = f"{GROUP}/order"
DIGEST_ANNOTATION = f"{GROUP}/digest"
CAUSE_ANNOTATION = f"{GROUP}/cause"
TAG_REUSED_ANNOTATION = f"{GROUP}/tag-reused"

# On the managed Redis's pod.
NO_SHELL_ANNOTATION = f"{GROUP}/no-shell"

# On the console's pod.
OPERATOR_VERSION_ANNOTATION = f"{GROUP}/operator-version"

HTTP_PORT = 9470
CONSOLE_PORT = 9471
START_SECONDS = 300
"""How long a pod may take to start."""


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str

    @property
    def header(self) -> Object:
        return {"apiVersion": self.api_version, "kind": self.name}


DELAYED_QUEUE = Kind(f"{GROUP}/{VERSION}", "DelayedQueue", "delayedqueues")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
SERVICE = Kind("v1", "Service", "services")
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
POD = Kind("v1", "Pod", "pods")
SECRET = Kind("v1", "Secret", "secrets")
LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges")
VOLUME_CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
EVENT = Kind("v1", "Event", "events")

CHILD_KINDS = (SERVICE, STATEFUL_SET, DEPLOYMENT, DISRUPTION_BUDGET)
WATCHED_KINDS = (DELAYED_QUEUE, *CHILD_KINDS, POD)


def timer_name(resource: str) -> str:
    return f"{resource}-timer"


def worker_name(resource: str, pool: str) -> str:
    return f"{resource}-worker-{pool}"


def redis_name(resource: str) -> str:
    return f"{resource}-dq-redis"


def claim_name(resource: str) -> str:
    return f"data-{redis_name(resource)}-0"


def restart_command(resource: str, pool: str) -> str:
    return f'kubectl annotate --overwrite dq {resource} {RESTART_ANNOTATION}{pool}="$(date)"'


def console_name(resource: str) -> str:
    return f"{resource}-console"


def selector(resource: str, component: str, pool: str | None = None) -> dict[str, str]:
    return {NAME_LABEL: resource, COMPONENT_LABEL: component} | ({POOL_LABEL: pool} if pool else {})


def has_labels(obj: Object, labels: dict[str, str]) -> bool:
    return bool(labels.items() <= obj["metadata"].get("labels", {}).items())


def annotations(obj: Object) -> dict[str, str]:
    return dict(obj.get("metadata", {}).get("annotations", {}))


def is_console(obj: Object) -> bool:
    return has_labels(obj, {COMPONENT_LABEL: "console"})


def is_terminating(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]
