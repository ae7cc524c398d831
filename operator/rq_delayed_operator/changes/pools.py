"""The writes that take a pool one step towards its plan, in the order in which they are safe."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rq_delayed_operator import names
from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.load import FailedReading, Reading
from rq_delayed_operator.names import Kind
from rq_delayed_operator.observed import Observed
from rq_delayed_operator.rollout import report
from rq_delayed_operator.rollout.plan import Plan, step_of, uninformed_pods
from rq_delayed_operator.rollout.versions import Stage, Version
from rq_delayed_operator.scaling.decision import Decision


@dataclass(frozen=True)
class Annotate:
    kind: Kind
    name: str
    annotations: dict[str, str | None]


@dataclass(frozen=True)
class Resize:
    deployment: str
    replicas: int


@dataclass(frozen=True)
class Delete:
    deployment: str


Write = Annotate | Resize | Delete | Notice
"""A notice follows what it tells of, so it is told only if that was done."""


def writes(
    pool: str,
    before: Sequence[Version],
    plan: Plan,
    decision: Decision,
    reading: Reading | FailedReading | None,
    observed: Observed,
    now: float,
) -> Iterator[Write]:
    # First, so that no pod is changed on a verdict that a restart would forget.
    yield from _notes(pool, before, plan)
    for version in plan.versions:
        yield from _resize(pool, version, plan, decision, reading, now)
    # The operator can't reach Redis, so a worker takes the verdict there.
    for pod in uninformed_pods(plan, reading.load) if isinstance(reading, Reading) else ():
        if names.VERDICT_ANNOTATION not in observed.objects[names.POD][pod]["metadata"].get(
            "annotations", {}
        ):
            yield Annotate(names.POD, pod, {names.VERDICT_ANNOTATION: "passed"})
    yield from map(Delete, sorted(plan.spent))


def _notes(pool: str, before: Sequence[Version], plan: Plan) -> Iterator[Write]:
    for old, new in zip(before, plan.versions, strict=True):
        if new.notes != old.notes:
            yield Annotate(names.DEPLOYMENT, new.deployment, new.notes.annotations)
        if new.notes.order > max(1, old.notes.order):
            yield Notice.normal("RollingOut", f"Pool {pool} is handing over to {new.name} ({new.image})")
        if new.stage is Stage.PASSED and old.stage is not Stage.PASSED:
            yield Notice.normal(
                "VersionPassed", f"Pool {pool}: version {new.name} has passed: {new.notes.cause}"
            )


def _resize(
    pool: str,
    version: Version,
    plan: Plan,
    decision: Decision,
    reading: Reading | FailedReading | None,
    now: float,
) -> Iterator[Write]:
    load, replicas = reading.load if isinstance(reading, Reading) else None, version.fleet.replicas
    step = step_of(version, plan, load, now, has_read=reading is not None)
    for pod, mark in step.marks.items():
        yield Annotate(names.POD, pod, mark.annotations)
    if step.replicas == replicas:
        return
    yield Resize(version.deployment, step.replicas)
    which = f"Pool {pool}" + (f", version {version.name}," if len(plan.versions) > 1 else "")
    is_for_load = plan.replicas[version.deployment] == decision.replicas
    why = decision.reason if is_for_load else "another version takes over"
    yield Notice.normal("Scaled", f"{which} {replicas} → {step.replicas}: {why}", about=pool)
    if step.replicas < replicas:
        for message in report.cut_short(version, plan, load.workers if load else []):
            yield Notice.warning("HandoverCutShort", message)
