"""The managed Redis's memory and volume, which must fit each other.

Rewriting the append-only file forks Redis, which can double its memory, and takes three times its data on
the disk. So its `maxmemory` is half of the memory that it requests, and at most a quarter of its volume.
"""

import math
from typing import NamedTuple, Self

from rq_delayed_operator import names
from rq_delayed_operator.manifests.completion import find_container
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.names import Object
from rq_delayed_operator.snapshot.objects import Observed
from rq_delayed_operator.spec.base import Resources
from rq_delayed_operator.spec.quantity import amount_of
from rq_delayed_operator.spec.redis import ManagedRedis

MEMORY_PER_BYTE, DISK_PER_BYTE = 2, 4
"""For each byte of `maxmemory`."""
DEFAULT_MEMORY = "512Mi"
SIZED_LABEL = {f"{names.GROUP}/maxmemory-from": "request"}
"""On the volume's claim. Data without it was stored under half of the memory *limit*, and keeps that room."""


class LiveRedis(NamedTuple):
    stateful_set: Object | None = None
    is_running: bool = False
    """A new template would restart its pod."""
    claim: Object | None = None

    @classmethod
    def of(cls, observed: Observed) -> Self:
        return cls(observed.redis(), bool(observed.running_redis_pod()), observed.claim)

    @property
    def claim_template(self) -> Object | None:
        return self.stateful_set["spec"]["volumeClaimTemplates"][0] if self.stateful_set else None

    @property
    def is_sized_by_request(self) -> bool:
        stored = self.claim_template or self.claim
        return stored is None or names.has_labels(stored, SIZED_LABEL)


NO_REDIS = LiveRedis()


def resources(managed: ManagedRedis, live: LiveRedis) -> Resources:
    if managed.resources:
        return managed.resources
    return Resources(requests={"cpu": "50m"} | ({} if live.is_sized_by_request else {"memory": "64Mi"}))


def with_memory(template: Object) -> Object:
    """For a template into which the user's has been merged, if that has left Redis no memory."""
    try:
        given = find_container(template, "redis")["resources"]
        if any("memory" in given.get(side, {}) for side in ("requests", "limits")):
            return template
    except (AttributeError, LookupError, TypeError):
        return template  # It is malformed, and the API server says how.
    # A limit too, or a LimitRange's could be below the request.
    both = {side: {"memory": DEFAULT_MEMORY} for side in ("requests", "limits")}
    completed: Object = merge(template, {"spec": {"containers": [{"name": "redis", "resources": both}]}})
    return completed


def memory(managed: ManagedRedis) -> int:
    """The bytes that Redis requests, as far as `resources` tells. Kubernetes takes a lone limit for that."""
    given = managed.resources or Resources()
    sides = (given.requests or {}, given.limits or {}, {"memory": DEFAULT_MEMORY})
    return next(filter(None, (amount_of(side.get("memory")) for side in sides)))


def memory_of(pod: Object, side: str) -> int:
    """The bytes that Redis's pod has under `requests` or `limits`, or 0."""
    return amount_of(find_container(pod, "redis").get("resources", {}).get(side, {}).get("memory"))


def volume_for(memory: int) -> int:
    return memory * DISK_PER_BYTE // MEMORY_PER_BYTE


def storage(managed: ManagedRedis, live: LiveRedis) -> str:
    needed = volume_for(memory(managed)) if live.is_sized_by_request else 1
    return managed.storage or f"{math.ceil(needed / 2**30)}Gi"


def claim_template(managed: ManagedRedis, live: LiveRedis) -> Object:
    """A StatefulSet's can't be changed. The claim itself is what grows."""
    size = requested_storage(live.claim_template) if live.claim_template else storage(managed, live)
    spec: Object = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    if managed.storage_class_name:
        spec["storageClassName"] = managed.storage_class_name
    labels = {"labels": SIZED_LABEL} if live.is_sized_by_request else {}
    return {"metadata": {"name": "data", **labels}, "spec": spec}


def requested_storage(claim: Object) -> str:
    return str(claim["spec"]["resources"]["requests"]["storage"])
