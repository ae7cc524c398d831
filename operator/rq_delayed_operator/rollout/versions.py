"""A pool's versions. Each is a Deployment, whose annotations hold all that the operator remembers of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from rq_delayed_operator import names
from rq_delayed_operator.names import Object
from rq_delayed_operator.scaling.fleet import Fleet
from rq_delayed_operator.snapshot import health
from rq_delayed_operator.snapshot.objects import Observed, container, container_status, has_own_pods, variable
from rq_delayed_operator.spec.environment import Variable


class Stage(StrEnum):
    TRIAL = "Trial"
    """No verdict yet, and the last good version serves beside it."""
    UNTRIED = "Untried"
    """No verdict yet, for want of jobs. It serves alone, and the last good version is remembered."""
    PASSED = "Passed"
    STOPPED = "Stopped"


@dataclass(frozen=True)
class Notes:
    stage: Stage = Stage.TRIAL
    order: int = 0
    """Greater for the version that the spec has asked for more recently."""
    digest: str = ""
    """What its image's name stood for when its first pod ran."""
    cause: str = ""
    """Why it passed, was stopped or is in doubt."""
    tag_is_reused: bool = False
    """Its image's name has since stood for another image, which any new pod of it would run."""

    @classmethod
    def of(cls, annotations: dict[str, str], default: Stage) -> Self:
        stage, order = annotations.get(names.STAGE_ANNOTATION), annotations.get(names.ORDER_ANNOTATION, "")
        return cls(
            next((each for each in Stage if each == stage), default),
            int(order) if order.isdecimal() else 0,
            annotations.get(names.DIGEST_ANNOTATION, ""),
            annotations.get(names.CAUSE_ANNOTATION, ""),
            names.TAG_REUSED_ANNOTATION in annotations,
        )

    @property
    def annotations(self) -> dict[str, str | None]:
        """As a merge patch, in which None removes."""
        return {
            names.STAGE_ANNOTATION: self.stage,
            names.ORDER_ANNOTATION: str(self.order),
            names.DIGEST_ANNOTATION: self.digest or None,
            names.CAUSE_ANNOTATION: self.cause or None,
            names.TAG_REUSED_ANNOTATION: "true" if self.tag_is_reused else None,
        }


@dataclass(frozen=True)
class Version:
    deployment: str
    name: str
    """What its workers call it in Redis."""
    image: str
    fleet: Fleet
    notes: Notes = Notes()
    max_failures: int = 0
    """The cap that its pods were given, or 0 if it has no trial."""
    running_digest: str = ""
    cannot_start: bool = False
    """It has no ready pod: they are refused, crash, lack their image or are long overdue."""
    created_at: str = ""

    @classmethod
    def of(cls, deployment: Object, observed: Observed, now: float) -> Self:
        metadata, template = deployment["metadata"], deployment["spec"]["template"]
        pods = observed.pods_of(deployment)
        fleet = Fleet.of(deployment, pods)
        own_pods = has_own_pods(deployment)
        worker = container(deployment, "worker")
        cap = variable(worker, Variable.TRIAL_FAILURES) or ""
        digests = (container_status(pod, "worker").get("imageID") for pod in pods)
        has_faults = any(health.faults_of(pods, {metadata["name"]: deployment}))
        return cls(
            deployment=metadata["name"],
            name=template["metadata"]["labels"].get(names.VERSION_LABEL, metadata["name"]),
            image=worker["image"],
            fleet=fleet,
            # The Deployment of another strategy has been serving, which is as good as a trial.
            notes=Notes.of(metadata.get("annotations", {}), Stage.TRIAL if own_pods else Stage.PASSED),
            max_failures=int(cap) if cap.isdecimal() else 0,
            running_digest=next(filter(None, digests), ""),
            cannot_start=not fleet.ready and (has_faults or health.are_overdue(pods, now)),
            created_at=metadata.get("creationTimestamp", ""),
        )

    def noting(self, **changes: Any) -> Self:
        return replace(self, notes=replace(self.notes, **changes))

    def most_pods(self, wanted: int) -> int:
        return min(wanted, self.fleet.replicas) if self.notes.tag_is_reused else wanted

    @property
    def stage(self) -> Stage:
        return self.notes.stage

    @property
    def has_verdict(self) -> bool:
        return self.stage in (Stage.PASSED, Stage.STOPPED)

    @property
    def claiming(self) -> int:
        """Pods that are ready, and have not been told to stop."""
        return sum(pod.ready and not pod.mark.token for pod in self.fleet.pods)


def versions_of(observed: Observed, pool: str, now: float) -> list[Version]:
    """The one that the spec asks for comes first, then the others from the most recent."""
    versions = [Version.of(deployment, observed, now) for deployment in observed.deployments(pool)]
    wanted = observed.wanted_name(pool)
    return sorted(versions, key=lambda each: (each.deployment != wanted, -each.notes.order, each.deployment))


def serving_fleet(versions: Sequence[Version]) -> Fleet:
    """What autoscaling goes by. Two versions in a trial are one pool, not twice the pods."""
    serving = [each.fleet for each in versions if each.fleet.capacity]
    if len(serving) <= 1:
        return serving[0] if serving else versions[0].fleet
    pods = tuple(pod for fleet in serving for pod in fleet.pods if not pod.mark.token)
    return Fleet(max(fleet.capacity for fleet in serving), pods)


def whole_fleet(versions: Sequence[Version]) -> Fleet:
    """What the status counts."""
    fleets = [each.fleet for each in versions]
    return Fleet(sum(each.replicas for each in fleets), tuple(pod for each in fleets for pod in each.pods))
