"""What the cluster holds for one resource."""

from dataclasses import dataclass, field
from datetime import datetime

from rq_delayed_operator import names
from rq_delayed_operator.names import Kind, Object


@dataclass
class Observed:
    """The resource, the children that it owns and their pods, by kind and name."""

    name: str
    objects: dict[Kind, dict[str, Object]] = field(
        default_factory=lambda: {kind: {} for kind in names.WATCHED_KINDS}
    )
    wanted: dict[str, str] = field(default_factory=dict)
    """By pool, the name of the Deployment that the spec asks for."""
    warnings: dict[str, str] = field(default_factory=dict)
    """By uid, what Kubernetes last said in an Event about an object that is not coming up."""
    limit_ranges: list[Object] = field(default_factory=list)
    claim: Object | None = None
    """The managed Redis's volume, which outlives the resource."""
    revision: int = 0
    """Grows with each change to any of these but the resource's status, so a plan can reuse its work."""

    @property
    def resource(self) -> Object:
        return self.objects[names.DELAYED_QUEUE][self.name]

    def wanted_name(self, pool: str) -> str:
        return self.wanted.get(pool, names.worker_name(self.name, pool))

    def deployment(self, pool: str) -> Object | None:
        return self.objects[names.DEPLOYMENT].get(self.wanted_name(pool))

    def deployments(self, pool: str) -> list[Object]:
        """One for each version of the pool."""
        selector = names.selector(self.name, "worker", pool)
        return [
            deployment
            for deployment in self.objects[names.DEPLOYMENT].values()
            if names.has_labels(deployment, selector) and not names.is_terminating(deployment)
        ]

    def pods_of(self, deployment: Object) -> list[Object]:
        """Its live pods. Labels would not do: a pool's plain Deployment selects every version's pods."""
        name = deployment["metadata"]["name"]
        return [
            pod
            for pod in self.live_pods("worker")
            # A ReplicaSet is named after its Deployment, and its template's hash.
            if any(
                ref["name"].rpartition("-")[0] == name for ref in pod["metadata"].get("ownerReferences", [])
            )
        ]

    def pods(self, component: str, pool: str | None = None) -> list[Object]:
        """Those that are terminating too."""
        selector = names.selector(self.name, component, pool)
        return [pod for pod in self.objects[names.POD].values() if names.has_labels(pod, selector)]

    def live_pods(self, component: str, pool: str | None = None) -> list[Object]:
        """Those that count as replicas."""
        return [
            pod
            for pod in self.pods(component, pool)
            if not names.is_terminating(pod) and pod["status"].get("phase") not in ("Failed", "Succeeded")
        ]

    def redis(self) -> Object | None:
        """The managed Redis's StatefulSet."""
        return self.objects[names.STATEFUL_SET].get(names.redis_name(self.name))

    def running_redis_pod(self) -> Object | None:
        return next((pod for pod in self.live_pods("redis") if pod["status"].get("phase") == "Running"), None)


def condition(obj: Object, type_: str) -> Object:
    """Empty if the object has no such condition."""
    return next((each for each in obj.get("status", {}).get("conditions", []) if each["type"] == type_), {})


def container(workload: Object, name: str) -> Object:
    """Of its pod template. The first, if someone has renamed ours."""
    containers: list[Object] = workload["spec"]["template"]["spec"]["containers"]
    return next((each for each in containers if each["name"] == name), containers[0])


def has_own_pods(deployment: Object) -> bool:
    """Whether it is of one version under Handover, and not a pool's plain Deployment."""
    return names.VERSION_LABEL in deployment["spec"]["selector"]["matchLabels"]


def variable(container: Object, name: str) -> str | None:
    return next((each.get("value") for each in container.get("env", []) if each["name"] == name), None)


def container_status(pod: Object, name: str) -> Object:
    """Empty until the kubelet has reported it."""
    return next((each for each in pod["status"].get("containerStatuses", []) if each["name"] == name), {})


def is_ready(pod: Object) -> bool:
    return condition(pod, "Ready").get("status") == "True"


def seconds_so(pod: Object, now: float) -> float:
    """For how long a pod has been ready, or has not been."""
    since = condition(pod, "Ready").get("lastTransitionTime") or pod["metadata"]["creationTimestamp"]
    return seconds_since(since, now)


def seconds_since(timestamp: str, now: float) -> float:
    return now - datetime.fromisoformat(timestamp).timestamp()


def is_seen(workload: Object) -> bool:
    """Whether Kubernetes' controller has seen the latest spec of a Deployment or a StatefulSet."""
    return bool(workload.get("status", {}).get("observedGeneration", 0) >= workload["metadata"]["generation"])


def has_old_pods(workload: Object) -> bool:
    status = workload.get("status", {})
    return bool(status.get("updatedReplicas", 0) < status.get("replicas", 0))


def is_up_to_date(workload: Object) -> bool:
    """Whether every live pod is of its latest template, ready or not."""
    return is_seen(workload) and not has_old_pods(workload)


def is_owned(obj: Object, *, name: str, uid: str) -> bool:
    """Ours, or left without a controller by an earlier resource of the same name."""
    controllers = [ref["uid"] for ref in obj["metadata"].get("ownerReferences", []) if ref.get("controller")]
    if controllers:
        return uid in controllers
    return names.has_labels(obj, {names.NAME_LABEL: name, names.MANAGED_BY_LABEL: names.MANAGER})
