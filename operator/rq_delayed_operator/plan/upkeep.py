"""The steps that no job waits for: the volume's size, node autoscalers, and pods that were refused."""

from collections.abc import Iterator
from itertools import chain

from rq_delayed_operator import names
from rq_delayed_operator.manifests import redis_sizes
from rq_delayed_operator.plan.snapshot import Snapshot
from rq_delayed_operator.plan.writes import Annotate, GrowVolume, NeededBy, Step, Write
from rq_delayed_operator.scaling import protection
from rq_delayed_operator.snapshot import health
from rq_delayed_operator.spec.quantity import amount_of
from rq_delayed_operator.spec.resource import Spec

PROTECTIONS_PER_PASS = 20
"""So that scaling does not wait behind a thousand pods whose jobs began together."""
RETRIED_ANNOTATION = f"{names.GROUP}/retried-at"
RETRY_SECONDS = 15
MOST_GROWTH_UNSEEN = 8
"""A volume can't shrink. So for memory that may be a typo, it grows only once Redis runs with that."""


def steps(spec: Spec, snapshot: Snapshot) -> list[Step]:
    writes = chain(_grow_volume(spec, snapshot), _protect(spec, snapshot), _retry_refused_pods(snapshot))
    return [Step(name, [write], NeededBy.NEITHER) for name, write in writes]


def _grow_volume(spec: Spec, snapshot: Snapshot) -> Iterator[tuple[str, Write]]:
    managed, observed = spec.redis.to_manage, snapshot.observed
    if not (managed and observed.claim and observed.claim.get("status", {}).get("phase") == "Bound"):
        return
    size = redis_sizes.storage(managed, redis_sizes.LiveRedis.of(observed))
    capacity = observed.claim["status"].get("capacity", {}).get("storage")
    has = max(amount_of(redis_sizes.requested_storage(observed.claim)), amount_of(capacity))
    pod = observed.running_redis_pod()
    runs_with_it = pod and redis_sizes.memory_of(pod, "requests") >= redis_sizes.memory(managed)
    if has < amount_of(size) and (
        managed.storage or runs_with_it or amount_of(size) <= MOST_GROWTH_UNSEEN * has
    ):
        yield f"Growing Redis's volume to {size} (from spec.redis.managed.storage)", GrowVolume(size)


def _protect(spec: Spec, snapshot: Snapshot) -> Iterator[tuple[str, Write]]:
    observed, left = snapshot.observed, PROTECTIONS_PER_PASS
    of_workers = protection.changes(spec.workers, observed.live_pods("worker"), snapshot.reading)
    for pod, annotations in (protection.of_redis(observed.live_pods("redis")) | of_workers).items():
        step = f"Marking the pod {pod} for node autoscalers"
        left -= not snapshot.is_paused(step)
        if left >= 0:
            # A user may have annotated it since.
            yield step, Annotate(names.POD, pod, annotations, if_unchanged=True)


def _retry_refused_pods(snapshot: Snapshot) -> Iterator[tuple[str, Write]]:
    """Kubernetes waits ever longer after each refusal, up to 17 minutes. A change makes it try at once."""
    for kind, workload in health.refused_workloads(snapshot.observed):
        last = names.annotations(workload).get(RETRIED_ANNOTATION, "")
        if not (last.isdecimal() and abs(snapshot.now - int(last)) < RETRY_SECONDS):
            name, now = workload["metadata"]["name"], str(int(snapshot.now))
            yield f"Waking {kind.name} {name}", Annotate(kind, name, {RETRIED_ANNOTATION: now})
