"""The next step from the pods that a pool has to the replicas that it should have.

Up is one step. Down, Kubernetes picks the pods to delete, so its choice is prepared:

1. The idlest pods get a token. Their workers stop claiming, and echo it once they hold nothing.
2. Each pod that has echoed is released: it gets the lowest deletion cost. A retiring pod that still runs a
   job does not, so it holds up no other pod and is never taken in another's place.
3. The replicas are lowered by the number of released pods.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from rq_delayed_operator.scaling.fleet import Fleet, Mark, Pod
from rq_delayed_operator.snapshot.load import ProcessLoad

RELEASE_SECONDS = 2
"""For the deletion cost to reach the ReplicaSet's controller, which could see the new count first."""


class Step(NamedTuple):
    replicas: int
    marks: Mapping[str, Mark]
    """By pod, for those whose mark changes."""


def next_step(
    fleet: Fleet, desired: int, processes: Sequence[ProcessLoad], now: float, overdue: Collection[str] = ()
) -> Step:
    """Pods that are `overdue` are not waited for."""
    replicas = max(fleet.replicas, desired)
    if not fleet.seen or (len(fleet.pods) > fleet.replicas and not fleet.rolling):
        # Kubernetes is still acting on the last change, and may be about to read the marks.
        return Step(replicas, {})

    by_pod: defaultdict[str | None, list[ProcessLoad]] = defaultdict(list)
    for process in processes:
        by_pod[process.pod].append(process)

    def is_starting(pod: Pod) -> bool:
        return not pod.ready and not by_pod[pod.name]

    def is_empty(pod: Pod) -> bool:
        echoes = {process.retired for process in by_pod[pod.name]}
        return bool(pod.mark.token) and (
            is_starting(pod) or echoes == {pod.mark.token} or pod.name in overdue
        )

    def first_to_retire(pod: Pod) -> tuple[bool, bool, bool, int]:
        running = sum(process.running for process in by_pod[pod.name])
        return not is_starting(pod), not is_empty(pod), not pod.mark.token, running

    # In a rollout the deletion cost does not decide between ReplicaSets: only "all of them" is safe.
    surplus = 0 if fleet.rolling and desired else max(0, len(fleet.pods) - desired)
    marks = {pod.name: Mark() for pod in fleet.pods}
    for pod in sorted(fleet.pods, key=first_to_retire)[:surplus]:
        released_at = now if pod.mark.released_at is None else pod.mark.released_at
        # Each retirement has its own token, so the echo of an earlier one does not count.
        marks[pod.name] = Mark(pod.mark.token or f"{now:.3f}", released_at if is_empty(pod) else None)
    changes = {pod.name: marks[pod.name] for pod in fleet.pods if marks[pod.name] != pod.mark}

    released = [pod for pod in fleet.pods if pod.mark.released_at is not None]
    staying = [pod for pod in fleet.pods if pod.mark.released_at is None]
    costs_known = all(abs(now - (pod.mark.released_at or 0)) >= RELEASE_SECONDS for pod in released)
    # Kubernetes takes unready pods before it looks at the cost. That is harmless only among starting pods.
    takes_released = all(pod.ready for pod in staying) or (
        all(map(is_starting, released)) and all(pod.ready or is_starting(pod) for pod in staying)
    )
    if not changes and costs_known and takes_released and not (fleet.rolling and staying):
        replicas = min(replicas, max(desired, len(staying)))
    return Step(replicas, changes)
