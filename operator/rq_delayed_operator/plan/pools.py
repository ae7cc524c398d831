"""The writes that take a pool one step towards its size and its version, in a safe order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rq_delayed_operator import names
from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.plan.snapshot import Snapshot
from rq_delayed_operator.plan.writes import Annotate, Delete, Resize, Step, Write
from rq_delayed_operator.rollout import report, rules_first
from rq_delayed_operator.rollout.roles import Rollout, assign_roles, step_of, uninformed_pods
from rq_delayed_operator.rollout.versions import Stage, Version, serving_fleet, versions_of, whole_fleet
from rq_delayed_operator.scaling.decision import Decision, Memory, decide
from rq_delayed_operator.scaling.fleet import Fleet
from rq_delayed_operator.snapshot.load import FailedReading, Reading
from rq_delayed_operator.snapshot.objects import Observed
from rq_delayed_operator.spec.mistakes import Mistake
from rq_delayed_operator.spec.resource import Spec


@dataclass(frozen=True)
class PoolPlan:
    step: Step
    decision: Decision
    fleet: Fleet
    """Of all its versions."""
    rollout: Rollout | None
    """If it has versions to tell apart."""


def plan_all(
    spec: Spec, snapshot: Snapshot, memories: Mapping[str, Memory], waits: Sequence[Mistake]
) -> dict[str, PoolPlan]:
    """By pool, for those that have a Deployment. `waits` are those of pools for their queues' rules."""
    observed, reading, now, planned = snapshot.observed, snapshot.reading, snapshot.now, {}
    for pool in spec.workers:
        if not (versions := versions_of(observed, pool.name, now)):
            continue
        fleet = serving_fleet(versions)
        decision = decide(pool, spec.workers, fleet, reading, memories.get(pool.name) or Memory())
        if decision.replicas and rules_first.keeps_at_zero(pool, observed, waits):
            decision = decision._replace(replicas=0, reason="waiting for its queues' rules")
        elif fleet.rolling and 0 < decision.replicas < fleet.replicas:
            reason = f"{decision.reason}; no pod is removed until the rollout has ended"
            decision = decision._replace(reason=reason)
        rollout = assign_roles(pool, versions, decision.replicas, snapshot.load, now)
        due = list(writes(pool.name, versions, rollout, decision, reading, observed, now))
        planned[pool.name] = PoolPlan(
            Step(f"Scaling the pool {pool.name}", due),
            decision,
            whole_fleet(versions),
            rollout if pool.hands_over or len(versions) > 1 else None,
        )
    return planned


def writes(
    pool: str,
    before: Sequence[Version],
    rollout: Rollout,
    decision: Decision,
    reading: Reading | FailedReading | None,
    observed: Observed,
    now: float,
) -> Iterator[Write]:
    # First, so that no pod is changed on a verdict that a restart would forget.
    yield from _notes(pool, before, rollout)
    for version in rollout.versions:
        yield from _resize(pool, version, rollout, decision, reading, now)
    # The operator can't reach Redis, so a worker takes the verdict there.
    for pod in uninformed_pods(rollout, reading.load) if isinstance(reading, Reading) else ():
        if names.VERDICT_ANNOTATION not in names.annotations(observed.objects[names.POD][pod]):
            yield Annotate(names.POD, pod, {names.VERDICT_ANNOTATION: "passed"})
    yield from (Delete(names.DEPLOYMENT, name) for name in sorted(rollout.spent))


def _notes(pool: str, before: Sequence[Version], rollout: Rollout) -> Iterator[Write]:
    for old, new in zip(before, rollout.versions, strict=True):
        if new.notes != old.notes:
            # Or a scale-down that follows would miss a change that was made since the snapshot.
            yield Annotate(names.DEPLOYMENT, new.deployment, new.notes.annotations, if_unchanged=True)
        if new.notes.order > max(1, old.notes.order):
            yield Notice.normal("RollingOut", f"Pool {pool} is handing over to {new.name} ({new.image})")
        if new.stage is Stage.PASSED and old.stage is not Stage.PASSED and new.max_failures:
            yield Notice.normal(
                "VersionPassed", f"Pool {pool}: version {new.name} has passed: {new.notes.cause}"
            )


def _resize(
    pool: str,
    version: Version,
    rollout: Rollout,
    decision: Decision,
    reading: Reading | FailedReading | None,
    now: float,
) -> Iterator[Write]:
    load, replicas = reading.load if isinstance(reading, Reading) else None, version.fleet.replicas
    step = step_of(version, rollout, load, now, has_read=reading is not None)
    for pod, mark in step.marks.items():
        yield Annotate(names.POD, pod, mark.annotations)
    if step.replicas == replicas:
        return
    yield Resize(version.deployment, step.replicas)
    which = f"Pool {pool}" + (f", version {version.name}," if len(rollout.versions) > 1 else "")
    is_for_load = rollout.replicas[version.deployment] == decision.replicas
    why = decision.reason if is_for_load else "another version takes over"
    yield Notice.normal("Scaled", f"{which} {replicas} → {step.replicas}: {why}", about=pool)
    if step.replicas < replicas:
        for message in report.cut_short(version, rollout, load.workers if load else []):
            yield Notice.warning("HandoverCutShort", message)
