"""What to do about a pod that no node takes, or that lacks what the workers' pods were given."""

from collections.abc import Sequence

from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.resource import Spec

SCHEDULING = ("tolerations", "nodeSelector", "affinity")
IDENTITY = ("serviceAccountName",)


def only_for_workers(spec: Spec, own: Object, path: str, fields: Sequence[str] = SCHEDULING) -> str:
    """A sentence to append, if `own`, the podTemplate at `path`, lacks any of these fields."""
    theirs = [spec.pod_template, *(pool.pod_template for pool in spec.workers)]
    lacking = [name for name in fields if any(_has(each, name) for each in theirs) and not _has(own, name)]
    said = " and ".join(lacking)
    return said and f". The workers' podTemplate is only for them: set {said} in {path}.podTemplate too"


def for_redis(said_by_scheduler: str) -> str:
    """A sentence to append."""
    words = said_by_scheduler.lower()
    if all(word in words for word in ("were unschedulable", "volume", "node affinity")):
        return ". Its volume is bound to a node that is cordoned: `kubectl uncordon` that node"
    if "insufficient" in words:
        return ". Make room on the node of its volume, or lower spec.redis.managed.resources"
    if "were unschedulable" in words:
        return ". If its volume is on a node that is cordoned, `kubectl uncordon` that node"
    if "unbound immediate" in words or "available persistent volumes" in words:
        return (
            ". Its PersistentVolumeClaim has no volume: "
            "give the cluster a default storage class, or one that has room"
        )
    return ""


def _has(template: Object, field: str) -> bool:
    return bool((template.get("spec") or {}).get(field))
