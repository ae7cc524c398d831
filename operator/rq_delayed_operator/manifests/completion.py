"""What a pod gets only if its user's templates, once merged, have left the need for it."""

from rq_delayed_operator.manifests.merge import handlers_of, merge
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.names import START_SECONDS, Object

WORKER_REQUESTS = {"cpu": "50m", "memory": "64Mi"}
TMP_VOLUME = "rq-delayed-tmp"
# cluster-autoscaler keeps a node for any pod with an emptyDir that this doesn't list.
DISPOSABLE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"


def with_requests(template: Object, container: str, platform: Platform) -> Object:
    """A pod that requests nothing gets no CPU on a busy node, and is killed for missing its probes."""
    ours = find_container(template, container)
    requests = {name: each for name, each in WORKER_REQUESTS.items() if name not in platform.default_requests}
    if not (ours and requests) or ours.get("resources") or template["spec"].get("resources"):
        return template
    return _add(template, {"name": container, "resources": {"requests": requests}})


def with_startup_probe(template: Object, container: str) -> Object:
    """On a busy node, or behind a wrapper that waits for secrets, a start outlasts the liveness probe."""
    ours = find_container(template, container)
    liveness, theirs = ours.get("livenessProbe"), ours.get("startupProbe") or {}
    if not (isinstance(liveness, dict) and isinstance(theirs, dict)) or handlers_of(theirs):
        return template
    delay, period, tries, timeout = (
        value if isinstance(value := liveness.get(name), int) else 0
        for name in ("initialDelaySeconds", "periodSeconds", "failureThreshold", "timeoutSeconds")
    )
    # Never less patient than the liveness probe, which its user may have set for a slow start.
    seconds = max(START_SECONDS, delay + period * tries)
    patient = {"periodSeconds": 1, "timeoutSeconds": max(5, timeout), "failureThreshold": seconds}
    return _add(template, {"name": container, "startupProbe": handlers_of(liveness) | patient | theirs})


def with_writable_tmp(template: Object, container: str) -> Object:
    """Only under a read-only root: a volume hides the image's /tmp, and `kubectl drain` asks about it."""
    ours = find_container(template, container)
    try:
        is_read_only = ours["securityContext"]["readOnlyRootFilesystem"]
        has_tmp = any(mount["mountPath"].rstrip("/") == "/tmp" for mount in ours.get("volumeMounts", []))
        listed = template["metadata"].get("annotations", {}).get(DISPOSABLE_VOLUMES)
    except (AttributeError, LookupError, TypeError):
        return template
    if has_tmp or not is_read_only:
        return template
    volume = {
        "metadata": {"annotations": {DISPOSABLE_VOLUMES: f"{listed},{TMP_VOLUME}" if listed else TMP_VOLUME}},
        "spec": {"volumes": [{"name": TMP_VOLUME, "emptyDir": {}}]},
    }
    mount = {"name": container, "volumeMounts": [{"name": TMP_VOLUME, "mountPath": "/tmp"}]}
    return _add(merge(template, volume), mount)


def find_container(template: Object, container: str) -> Object:
    """Empty if the template is malformed. The API server then says how."""
    try:
        [ours] = (each for each in template["spec"]["containers"] if each["name"] == container)
    except (LookupError, TypeError, ValueError):
        return {}
    return dict(ours)


def _add(template: Object, container: Object) -> Object:
    completed: Object = merge(template, {"spec": {"containers": [container]}})
    return completed
