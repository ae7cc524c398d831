"""Fires one run of a schedule now, because a person asks for it."""

from rq.job import Job
from rq.serializers import Serializer

from rq_delayed.errors import SetupError
from rq_delayed.store.schedules.state import ScheduleGroup
from rq_delayed.store.session import Session
from rq_delayed.system.loading import load_serializer
from rq_delayed.timer.schedules.runs import create_run
from rq_delayed.timer.schedules.schedule import Schedule
from rq_delayed.timer.schedules.sources import ScheduleSet


class RunSkippedError(Exception):
    """The schedule forbids overlaps, and its last run is unfinished."""


class ScheduleSuspendedError(Exception):
    """Someone has suspended the schedule, and the caller has not said to ignore that."""


def run_now(
    session: Session,
    source: ScheduleSet,
    name: str,
    *,
    group: str,
    serializer: Serializer | str | None,
    ignore_suspend: bool = False,
) -> Job:
    """Returns the job that it enqueued. Any refusal but the two above is a `SetupError`.

    Redis holds only digests of the schedules, so the caller brings the ones that the timers have.
    """
    schedule = _find(source, name)
    if schedule.suspend and not ignore_suspend:
        raise ScheduleSuspendedError(f"schedule {name!r} is suspended")
    seconds, microseconds = session.redis.time()
    now = seconds * 1000 + microseconds // 1000
    job = create_run(schedule, now, session.redis, load_serializer(serializer or source.serializer))
    outcome, last_job = ScheduleGroup(session, group, source.digests).fire_by_hand(
        name, now, job, forbid_overlap=schedule.concurrency_policy == "Forbid"
    )
    if outcome == "skipped":
        raise RunSkippedError(f"schedule {name!r} forbids overlaps, and its run {last_job} is unfinished")
    if outcome == "stale":
        raise SetupError(
            f"these schedules differ from those in force in the group {group!r}: "
            "use the ones that its newest timer has"
        )
    if outcome == "unknown":
        raise SetupError(
            f"no timer has had the schedule {name!r} in the group {group!r}: "
            "start one with it, or name the timer's group"
        )
    return job


def _find(source: ScheduleSet, name: str) -> Schedule:
    if problem := source.problems.get(name):
        raise SetupError(f"schedule {name!r} is left out: {problem}")
    schedules = {each.name: each for each in source.schedules}
    if name not in schedules:
        known = f"the schedules are {', '.join(schedules)}" if schedules else "there are none"
        raise SetupError(f"no schedule is named {name!r}: {known}")
    return schedules[name]
