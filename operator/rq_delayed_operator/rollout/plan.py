"""The next step of a pool's rollout.

It follows from the Deployments, their pods and one reading, so an operator that restarts carries on.

    Trial ◀──▶ Untried      as there are jobs to compare on, or none
      │  ╲        │
      ▼   ╲       ▼
    Stopped ╲▶ Passed
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from rq_delayed_operator.load import Load
from rq_delayed_operator.rollout import trial
from rq_delayed_operator.rollout.trial import Evidence
from rq_delayed_operator.rollout.versions import Notes, Stage, Version
from rq_delayed_operator.spec.pool import Pool

QUIET_SECONDS = 10
"""A pool in which no job waits, and none has ended for this long, has no work for a trial."""


@dataclass(frozen=True)
class Plan:
    versions: Sequence[Version]
    """As given, with their notes brought up to date."""
    replicas: Mapping[str, int]
    """By Deployment."""
    control: Version | None = None
    """The last good version, while the wanted one has not passed."""
    overdue: frozenset[str] = frozenset()
    """Old pods that go though they still run jobs."""
    spent: frozenset[str] = frozenset()
    """Deployments to delete."""

    @property
    def wanted(self) -> Version:
        return self.versions[0]


def plan(pool: Pool, versions: Sequence[Version], desired: int, load: Load | None, now: float) -> Plan:
    """`versions` start with the wanted one, and `desired` is the pods that the pool's load calls for."""
    if len(versions) == 1 and versions[0].stage is Stage.PASSED and pool.strategy.type != "Handover":
        return Plan(versions, {versions[0].deployment: desired})

    wanted, *older = (replace(each, notes=_own_notes(each, load)) for each in versions)
    newest = max((each.notes.order for each in older), default=0)
    wanted = replace(wanted, notes=replace(wanted.notes, order=max(wanted.notes.order, newest + 1)))
    control = _control(wanted, older, load)
    if load and not wanted.has_verdict:
        has_work = bool(desired) and _has_work(pool, versions, load)
        wanted = replace(wanted, notes=_tried(wanted, control, load, desired, has_work=has_work))
    if wanted.stage is Stage.PASSED:
        control = None

    leaders = [] if wanted.stage is Stage.STOPPED else [wanted]
    replicas = {each.deployment: desired for each in leaders}
    if control and wanted.stage is not Stage.UNTRIED:
        leaders.append(control)
        replicas[control.deployment] = _replicas_of_control(pool, control, wanted, desired, load)
    # Until the version that is to serve has its pods, those that serve now make up the number.
    lacking = max(0, desired - leaders[-1].claiming) if leaders else desired
    for each in (wanted, *older):
        if each not in leaders:
            can_serve = each.stage is not Stage.STOPPED and not _has_spent_its_cap(each, load)
            replicas[each.deployment] = min(lacking, each.claiming) if can_serve else 0
            lacking -= replicas[each.deployment]

    last_passed = next((each for each in older if each.stage is Stage.PASSED), None)
    remembered = (control, last_passed) if wanted.stage is not Stage.PASSED else ()
    leaving = [each for each in older if each not in remembered]
    return Plan(
        versions=[wanted, *older],
        replicas=replicas,
        control=control,
        overdue=_overdue(pool, [each for each in (wanted, *older) if each not in leaders], load, now),
        spent=frozenset(each.deployment for each in leaving if not (each.fleet.replicas or each.fleet.pods)),
    )


def has_lost_its_image(old: Version, wanted: Version) -> bool:
    """Its tag now stands for the wanted version's image, which any new pod of it would run."""
    digests = {old.notes.digest, wanted.notes.digest}
    return old.image == wanted.image and len(digests) == 2 and all(digests)


def _replicas_of_control(
    pool: Pool, control: Version, wanted: Version, desired: int, load: Load | None
) -> int:
    if has_lost_its_image(control, wanted):
        return min(desired, control.fleet.capacity)
    # Jobs that the wanted version has put back are no demand: they look as if they were due later.
    has_jobs_to_try = load and Evidence.of(wanted, load).outcomes.missing and not pool.suspend
    return max(desired, 1) if has_jobs_to_try else desired


def _own_notes(version: Version, load: Load | None) -> Notes:
    """What needs no other version. One that has been superseded can still pass, as its jobs end."""
    notes = replace(version.notes, digest=version.notes.digest or version.running_digest)
    if version.has_verdict:
        return notes
    if not version.max_failures:
        return replace(notes, stage=Stage.PASSED, cause="it needs no trial") if version.claiming else notes
    verdict = load and trial.on_its_own_record(Evidence.of(version, load).outcomes, version.max_failures)
    return replace(notes, stage=verdict.stage, cause=verdict.cause) if verdict else notes


def _has_spent_its_cap(version: Version, load: Load | None) -> bool:
    if load is None or version.has_verdict:
        return False
    outcomes = Evidence.of(version, load).outcomes
    return 0 < version.max_failures <= outcomes.failed + outcomes.missing


def _control(wanted: Version, older: Sequence[Version], load: Load | None) -> Version | None:
    """The most recent version that has served and not failed, or else any that is claiming jobs."""
    able = [
        each
        for each in older
        if each.stage is not Stage.STOPPED
        and not _has_spent_its_cap(each, load)
        and (each.stage is Stage.PASSED or not each.cannot_start)
        and (each.fleet.capacity or not has_lost_its_image(each, wanted))
    ]
    served = [each for each in able if each.stage is not Stage.TRIAL]
    return next(iter(served or [each for each in able if each.claiming]), None)


def _has_work(pool: Pool, versions: Sequence[Version], load: Load) -> bool:
    """A job that is merely running is none: it could last for days, and says nothing of the new version."""
    if load.suspended:
        return False
    ends = (Evidence.of(each, load).outcomes.last_ended_at for each in versions)
    return any(load.queues[name].waiting for name in pool.queues if name in load.queues) or any(
        end and load.time - end < QUIET_SECONDS for end in ends
    )


def _tried(wanted: Version, control: Version | None, load: Load, desired: int, *, has_work: bool) -> Notes:
    evidence, cap = Evidence.of(wanted, load), wanted.max_failures
    comparison = Evidence.of(control, load) if control else None
    if cap and (verdict := trial.beside(comparison, evidence.outcomes, cap)):
        return replace(wanted.notes, stage=verdict.stage, cause=verdict.cause)
    if wanted.cannot_start or (evidence.is_held(cap) and not evidence.is_uncounted):
        return replace(wanted.notes, stage=Stage.TRIAL)
    is_up = wanted.claiming or not desired
    if is_up and (not has_work or evidence.is_uncounted):
        return replace(wanted.notes, stage=Stage.UNTRIED)
    return wanted.notes


def _overdue(pool: Pool, versions: Sequence[Version], load: Load | None, now: float) -> frozenset[str]:
    limits = pool.strategy.handover
    retiring = [pod for version in versions for pod in version.fleet.pods if pod.mark.token]
    retiring.sort(key=lambda pod: (pod.mark.retired_at, pod.name), reverse=True)
    late = [pod for pod in retiring if now - pod.mark.retired_at >= limits.max_wait_seconds]
    busy_pods = {process.pod for process in load.workers if process.running} if load else set()
    busy = [pod for pod in retiring if pod.name in busy_pods]
    return frozenset(pod.name for pod in late + busy[pool.max_old_pods :])


def uninformed_pods(plan: Plan, load: Load) -> list[str]:
    """Those of versions that have passed, but whose cap Redis still holds."""
    return [
        pod.name
        for version in plan.versions
        if version.stage is Stage.PASSED
        and version.max_failures
        and not Evidence.of(version, load).outcomes.passed
        for pod in version.fleet.pods
    ]
