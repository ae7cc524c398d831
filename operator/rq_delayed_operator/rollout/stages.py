"""Brings what the operator remembers of each version up to date.

Trial ◀──▶ Untried      as there are jobs to compare on, or none
  │  ╲        │
  ▼   ╲       ▼
Stopped ╲▶ Passed
"""

from collections.abc import Sequence

from rq_delayed_operator.rollout import trial
from rq_delayed_operator.rollout.trial import Evidence
from rq_delayed_operator.rollout.versions import Stage, Version
from rq_delayed_operator.snapshot.load import Load, QueueLoad
from rq_delayed_operator.spec.pool import Pool

QUIET_SECONDS = 10
"""A pool in which no job waits, and none has ended for this long, has no work for a trial."""


def observe(versions: Sequence[Version], load: Load | None) -> list[Version]:
    """What needs no comparison. A version that has been superseded can still pass, as its jobs end."""
    wanted, *older = (_judged_alone(each, load) for each in versions)
    newest = max((each.notes.order for each in older), default=0)
    versions = [wanted.noting(order=max(wanted.notes.order, newest + 1)), *older]
    return [
        each.noting(tag_is_reused=True) if any(_takes_tag(other, each) for other in versions) else each
        for each in versions
    ]


def compare(
    pool: Pool, versions: Sequence[Version], control: Version | None, desired: int, load: Load
) -> Version:
    """The wanted version, which has no verdict yet, at the stage that this reading puts it in."""
    wanted = versions[0]
    evidence = Evidence.of(wanted, load)
    if verdict := trial.beside(Evidence.of(control, load) if control else None, evidence):
        return wanted.noting(stage=verdict.stage, cause=verdict.cause)
    if wanted.cannot_start or evidence.is_failing or evidence.needs_company:
        return wanted.noting(stage=Stage.TRIAL)
    if not desired or (wanted.claiming and not _has_work(pool, versions, load)):
        return wanted.noting(stage=Stage.UNTRIED)
    return wanted


def _judged_alone(version: Version, load: Load | None) -> Version:
    if not version.notes.digest:
        version = version.noting(digest=version.running_digest)
    if version.has_verdict:
        return version
    if not version.max_failures:
        return version.noting(stage=Stage.PASSED, cause="it needs no trial") if version.claiming else version
    if load:
        evidence = Evidence.of(version, load)
        if verdict := trial.on_its_own_record(evidence):
            return version.noting(stage=verdict.stage, cause=verdict.cause)
        version = version.noting(cause=evidence.failures if evidence.is_failing else "")
    # So that it is not the one to fall back on, once its pods have gone.
    return version.noting(stage=Stage.TRIAL) if version.notes.cause or version.cannot_start else version


def _takes_tag(newer: Version, old: Version) -> bool:
    digests = {old.notes.digest, newer.notes.digest}
    is_another_image = len(digests) == 2 and all(digests)
    return newer.created_at > old.created_at and newer.image == old.image and is_another_image


def _has_work(pool: Pool, versions: Sequence[Version], load: Load) -> bool:
    """A job that is merely running is none: it could last for days, and says nothing of the new version."""
    if load.suspended:
        return False
    ends = (Evidence.of(each, load).outcomes.last_ended_at for each in versions)
    return any(_has_backlog(load.queues[name]) for name in pool.queues if name in load.queues) or any(
        end and load.time - end < QUIET_SECONDS for end in ends
    )


def _has_backlog(queue: QueueLoad) -> bool:
    """Jobs behind a limit are work, however slowly they come."""
    is_limited = queue.flow is not None and queue.flow.held_by in ("rate", "concurrency")
    return queue.has_jobs_to_start or is_limited
