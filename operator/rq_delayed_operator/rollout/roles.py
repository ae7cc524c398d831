"""The next step of a pool's rollout.

It follows from the Deployments, their pods and one reading, so an operator that restarts carries on.
Each version has one role:

    wanted     the spec asks for it. It gets the pods that the load calls for, unless it has been stopped
    control    the one to compare with and to fall back on. So does it, while the wanted one is in doubt
    stand-in   any other. It keeps pods only while those two lack theirs
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rq_delayed_operator.rollout import stages
from rq_delayed_operator.rollout.trial import Evidence
from rq_delayed_operator.rollout.versions import Stage, Version
from rq_delayed_operator.scaling.retirement import Step, next_step
from rq_delayed_operator.snapshot.load import Load
from rq_delayed_operator.spec.pool import Pool

OLD_FLEETS = 3
"""Unless maxOldPods is set, this many times a pool's size may stay for their jobs."""


@dataclass(frozen=True)
class Rollout:
    versions: Sequence[Version]
    """As given, with their notes brought up to date."""
    replicas: Mapping[str, int]
    """By Deployment."""
    control: Version | None = None
    """None once the wanted version has passed."""
    overdue: frozenset[str] = frozenset()
    """Old pods that go though they still run jobs."""
    spent: frozenset[str] = frozenset()
    """Deployments to delete."""

    @property
    def wanted(self) -> Version:
        return self.versions[0]


def assign_roles(
    pool: Pool, versions: Sequence[Version], desired: int, load: Load | None, now: float
) -> Rollout:
    """`versions` start with the wanted one, and `desired` is the pods that the pool's load calls for."""
    if len(versions) == 1 and versions[0].stage is Stage.PASSED and not pool.hands_over:
        return Rollout(versions, {versions[0].deployment: desired})

    wanted, *older = stages.observe(versions, load)
    control = _control(older, load)
    if load and not wanted.has_verdict:
        wanted = stages.compare(pool, [wanted, *older], control, desired, load)
    if wanted.stage is Stage.STOPPED and control is None:  # The last version that can serve is never stopped.
        wanted = wanted.noting(
            stage=Stage.PASSED, cause=f"{wanted.notes.cause}, but no other version can serve"
        )
    if wanted.stage is Stage.PASSED:
        control = None

    serving = {} if wanted.stage is Stage.STOPPED else {wanted: desired}
    if control and wanted.stage is not Stage.UNTRIED:
        # Jobs that the wanted version has put back are no demand: they look as if they were due later.
        has_jobs_to_try = load and Evidence.of(wanted, load).outcomes.missing and not pool.suspend
        serving[control] = max(desired, 1) if has_jobs_to_try else desired
    replicas = {each.deployment: each.most_pods(count) for each, count in serving.items()}

    stand_ins = [each for each in (wanted, *older) if each not in serving]
    lacking = max(0, desired - list(serving)[-1].claiming) if serving else desired
    for each in stand_ins:
        replicas[each.deployment] = min(lacking, each.claiming) if _may_claim(each, load) else 0
        lacking -= replicas[each.deployment]

    last_passed = next((each for each in older if each.stage is Stage.PASSED), None)
    kept = () if wanted.stage is Stage.PASSED else (control, last_passed)
    empty = [each for each in older if not (each.fleet.replicas or each.fleet.pods)]
    return Rollout(
        versions=[wanted, *older],
        replicas=replicas,
        control=control,
        overdue=_overdue(pool, stand_ins, load, now),
        spent=frozenset(each.deployment for each in empty if each not in kept),
    )


def step_of(version: Version, rollout: Rollout, load: Load | None, now: float, *, has_read: bool) -> Step:
    """`has_read` is false just after a restart. From then on, no `load` means that the reading has failed."""
    replicas = rollout.replicas[version.deployment]
    if load is None and not (has_read and version == rollout.wanted):
        # With no echoes to go by, retirements stay as they are.
        return Step(max(version.fleet.replicas, replicas), {})
    return next_step(version.fleet, replicas, load.workers if load else [], now, rollout.overdue)


def uninformed_pods(rollout: Rollout, load: Load) -> list[str]:
    """Those of versions that have passed, but whose cap Redis still holds."""
    return [
        pod.name
        for version in rollout.versions
        if version.stage is Stage.PASSED
        and version.max_failures
        and not Evidence.of(version, load).outcomes.passed
        for pod in version.fleet.pods
    ]


def _may_claim(version: Version, load: Load | None) -> bool:
    if version.has_verdict:
        return version.stage is Stage.PASSED
    return load is None or not Evidence.of(version, load).is_out_of_jobs


def _control(older: Sequence[Version], load: Load | None) -> Version | None:
    """The most recent version that has run and not failed, or else one that never ran, or any that claims."""
    able = [
        each
        for each in older
        if _may_claim(each, load)
        and each.most_pods(1)
        and (each.stage is Stage.PASSED or not each.cannot_start)
    ]
    trusted = [each for each in able if each.stage is not Stage.TRIAL]
    served = [each for each in trusted if each.stage is Stage.PASSED or each.notes.digest]
    return next(iter(served or trusted or [each for each in able if each.claiming]), None)


def _overdue(pool: Pool, versions: Sequence[Version], load: Load | None, now: float) -> frozenset[str]:
    limits = pool.strategy.handover
    retiring = [pod for version in versions for pod in version.fleet.pods if pod.mark.token]
    retiring.sort(key=lambda pod: (pod.mark.retired_at, pod.name), reverse=True)
    late = [pod for pod in retiring if now - pod.mark.retired_at >= limits.max_wait_seconds]
    busy_pods = {process.pod for process in load.workers if process.running} if load else set()
    busy = [pod for pod in retiring if pod.name in busy_pods]
    # The deploy may be the one that lowers maxReplicas.
    size = max([pool.autoscaling.max_replicas, *(len(each.fleet.pods) for each in versions)])
    most = OLD_FLEETS * size if limits.max_old_pods is None else limits.max_old_pods
    return frozenset(pod.name for pod in late + busy[most:])
