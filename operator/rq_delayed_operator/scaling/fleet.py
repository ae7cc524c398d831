"""A pool's Deployment and pods, reduced to what scaling needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rq_delayed_operator import names
from rq_delayed_operator.names import Object
from rq_delayed_operator.snapshot.objects import has_old_pods, is_ready, is_seen


@dataclass(frozen=True)
class Mark:
    """A pod's progress through retirement. It is kept on the pod, so it outlives the operator."""

    token: str = ""
    """Tells the worker to stop claiming. The worker echoes it once it holds nothing."""
    released_at: float | None = None
    """Since when the pod has been Kubernetes' first choice for deletion."""

    @classmethod
    def of(cls, annotations: dict[str, str]) -> Self:
        released = annotations.get(names.RELEASED_ANNOTATION, "")
        return cls(
            annotations.get(names.RETIRE_ANNOTATION, ""),
            int(released) / 1000 if released.isdecimal() else None,
        )

    @property
    def retired_at(self) -> float:
        """The operator's tokens are times. One that a person has set counts as just given."""
        return float(self.token) if self.token.replace(".", "", 1).isdecimal() else math.inf

    @property
    def annotations(self) -> dict[str, str | None]:
        """As a merge patch, in which None removes."""
        at = self.released_at
        return {
            names.RETIRE_ANNOTATION: self.token or None,
            names.RELEASED_ANNOTATION: None if at is None else str(round(at * 1000)),
            names.DELETION_COST_ANNOTATION: None if at is None else str(-(2**31 - 1)),
        }


@dataclass(frozen=True)
class Pod:
    name: str
    ready: bool = True
    mark: Mark = Mark()


@dataclass(frozen=True)
class Fleet:
    replicas: int
    pods: tuple[Pod, ...]
    """Those that count as replicas: not the terminating ones."""
    seen: bool = True
    """Kubernetes has seen the Deployment's latest spec."""
    rolling: bool = False
    """There are pods of an older template."""

    @classmethod
    def of(cls, deployment: Object, pods: Sequence[Object]) -> Self:
        templates = {pod["metadata"]["labels"].get("pod-template-hash") for pod in pods}
        return cls(
            replicas=deployment["spec"]["replicas"],
            pods=tuple(
                Pod(
                    name=pod["metadata"]["name"],
                    ready=is_ready(pod),
                    mark=Mark.of(pod["metadata"].get("annotations", {})),
                )
                for pod in pods
            ),
            seen=is_seen(deployment),
            rolling=len(templates) > 1 or has_old_pods(deployment),
        )

    @property
    def pod_names(self) -> set[str]:
        return {pod.name for pod in self.pods}

    @property
    def ready(self) -> int:
        return sum(pod.ready for pod in self.pods)

    @property
    def retiring(self) -> int:
        return sum(bool(pod.mark.token) for pod in self.pods)

    @property
    def capacity(self) -> int:
        """The replicas that claim jobs, or will once they have started."""
        # Just after a scale-down the retired pods are still listed, though no longer among the replicas.
        return min(self.replicas, max(self.replicas, len(self.pods)) - self.retiring)
