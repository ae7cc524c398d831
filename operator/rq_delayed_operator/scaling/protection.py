"""Decides which pods node autoscalers must leave alone: Redis's, and those with a long job."""

from collections.abc import Mapping, Sequence

from rq_delayed_operator import names
from rq_delayed_operator.names import Object
from rq_delayed_operator.snapshot.load import FailedReading, Reading
from rq_delayed_operator.spec.pool import Pool

KEEP_OFF = {
    "karpenter.sh/do-not-disrupt": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}
ADDED_ANNOTATION = f"{names.GROUP}/protected"
"""Lists those of KEEP_OFF that we added. Any other is the user's."""
BRIDGE_SECONDS = 10
"""A pod stays protected if another of its jobs will be old enough within this, which spaces the writes."""

Annotations = dict[str, str | None]
"""As a merge patch, in which None removes."""


def changes(
    pools: Sequence[Pool], pods: Sequence[Object], reading: Reading | FailedReading | None
) -> dict[str, Annotations]:
    """By pod, for those whose annotations must change. Those that gain protection come first."""
    limits = {pool.name: pool.protect_after_seconds for pool in pools}
    ages = _oldest_jobs(reading) if isinstance(reading, Reading) else None
    gains, losses = {}, {}
    for metadata in (pod["metadata"] for pod in pods):
        name, annotations = metadata["name"], metadata.get("annotations", {})
        limit = limits.get(metadata["labels"].get(names.POOL_LABEL), 0)
        if limit and ages is None:
            continue  # Jobs go on while the timer or Redis is away.
        age = (ages or {}).get(name, 0)
        if ADDED_ANNOTATION not in annotations:
            if 0 < limit <= age and (added := _protect(annotations)):
                gains[name] = added
        elif not limit or age < max(limit - BRIDGE_SECONDS, limit / 2):
            losses[name] = _release(annotations)
    return gains | losses


def of_redis(pods: Sequence[Object]) -> dict[str, Annotations]:
    """Not in its template: that would restart Redis, and a policy against them would keep it down."""
    unmarked = (pod for pod in pods if ADDED_ANNOTATION not in names.annotations(pod))
    return {pod["metadata"]["name"]: added for pod in unmarked if (added := _protect(names.annotations(pod)))}


def _oldest_jobs(reading: Reading) -> dict[str | None, float]:
    ages: dict[str | None, float] = {}
    for process in reading.load.workers:
        ages[process.pod] = max(ages.get(process.pod, 0), process.oldest_job_seconds)
    return ages


def _protect(annotations: Mapping[str, str]) -> Annotations:
    added: Annotations = {key: value for key, value in KEEP_OFF.items() if key not in annotations}
    return added and added | {ADDED_ANNOTATION: ",".join(added)}


def _release(annotations: Mapping[str, str]) -> Annotations:
    """One whose value has changed since we added it is the user's now."""
    added = annotations[ADDED_ANNOTATION].split(",")
    ours = [key for key, value in KEEP_OFF.items() if key in added and annotations.get(key) == value]
    return dict.fromkeys([*ours, ADDED_ANNOTATION])
