"""Schedules as people see them: those that timers declare, and those that the app has stored."""

from dataclasses import dataclass
from datetime import datetime

from rq_delayed.admin.inspection import Inspector
from rq_delayed.errors import SetupError
from rq_delayed.model.durations import duration_text
from rq_delayed.model.recurrence import Cron, Every, moment_of, moment_or_none
from rq_delayed.store.schedules import records, stored
from rq_delayed.store.schedules.firing import fire_by_hand
from rq_delayed.store.schedules.records import Record

NEXT_RUNS = 3
MOST_NAMES_OFFERED = 20
STORED = ""
"""In place of a group's name, for the app's own schedules."""


@dataclass(frozen=True, kw_only=True)
class ScheduleRow:
    name: str
    group: str | None  # None for a stored one
    when: str | None
    function: str | None
    queue: str | None
    key: str | None
    start: datetime | None
    end: datetime | None
    max_runs: int | None
    is_suspended: bool
    has_ended: bool
    concurrency_policy: str | None
    next_runs: list[datetime]
    last_run: datetime | None
    last_job: str | None
    last_status: str | None  # None once that job is gone
    last_outcome: str | None  # of the latest run that has ended
    last_ended: datetime | None  # and when
    runs: int
    skipped: int
    missed: int
    problem: str | None  # why it doesn't fire
    warning: str | None


@dataclass(frozen=True)
class SchedulePage:
    schedules: list[ScheduleRow]
    total: int


def list_schedules(
    inspector: Inspector, *, prefix: str = "", queue: str | None = None, start: int = 0, most: int
) -> SchedulePage:
    """The declared ones come first, and then the stored ones by name."""
    redis = inspector.redis
    declared = [
        each
        for each in records.read_declared(redis)
        if each.name.startswith(prefix) and queue in (None, each.definition.queue)
    ]
    shown = declared[start : start + most]
    names = records.stored_names(
        redis, queue, prefix, start=max(0, start - len(declared)), most=most - len(shown)
    )
    return SchedulePage(
        list(map(_row, shown + records.read_records(redis, names))),
        len(declared) + records.count_stored(redis, queue, prefix),
    )


def find(inspector: Inspector, name: str, group: str | None, *, own_group: str = "") -> ScheduleRow:
    """`group` may be `STORED`. None means the stored ones, and `own_group` or else every group."""
    declared = [] if group == STORED else records.read_declared(inspector.redis)
    declared = [each for each in declared if each.group == (group or own_group or each.group)]
    found = [each for each in declared if each.name == name]
    found += [] if group else records.read_records(inspector.redis, [name])
    if not found:
        names = sorted({each.name for each in declared})[:MOST_NAMES_OFFERED]
        known = f"the timers have {', '.join(names)}, and " if names else ""
        raise SetupError(f"no schedule is named {name!r}: {known}`rq-delayed schedules` lists them all")
    if len(found) > 1:
        choices = [f"--schedule-group {each.group}" if each.group else "--stored" for each in found]
        raise SetupError(f"{len(found)} schedules are named {name!r}: choose with {' or '.join(choices)}")
    return _row(found[0])


def fire(inspector: Inspector, schedule: ScheduleRow, *, ignore_suspend: bool = False) -> tuple[str, str]:
    """Returns and raises as `fire_by_hand` does."""
    return fire_by_hand(inspector.redis, schedule.name, schedule.group, ignore_suspend=ignore_suspend)


def change(inspector: Inspector, schedule: ScheduleRow, action: stored.Action) -> None:
    if schedule.group:
        raise SetupError(
            f"schedule {schedule.name!r} is from the resource or the file of the group {schedule.group!r}: "
            f"to {action} it, edit that"
        )
    if not stored.change(inspector.redis, schedule.name, action):
        raise SetupError(f"schedule {schedule.name!r} has been deleted meanwhile")


def _row(record: Record) -> ScheduleRow:
    state, definition = record.state, record.definition
    problem, when, next_runs = definition.problem, None, []
    if not problem:
        try:
            when, next_runs = _when(record), record.next_runs(NEXT_RUNS)
        except ValueError as error:
            problem = str(error)
    has_ended = not (problem or state.suspended or next_runs)
    if record.group and not (problem or record.has_timer):
        problem, next_runs = "no running timer has it", []
    elif next_runs and not record.has_timer:
        problem = f"no running timer serves its queue, {definition.queue}"
    return ScheduleRow(
        name=record.name,
        group=record.group,
        when=when,
        function=definition.func,
        queue=definition.queue,
        key=definition.key,
        start=moment_or_none(definition.start),
        end=moment_or_none(record.bounds.end),
        max_runs=definition.max_runs,
        is_suspended=state.suspended,
        has_ended=has_ended,
        concurrency_policy=definition.func and ("Forbid" if definition.forbids_overlap else "Allow"),
        next_runs=list(map(moment_of, next_runs)),
        last_run=moment_or_none(state.last_due),
        last_job=state.last_job,
        last_status=record.last_status,
        last_outcome=record.last_outcome,
        last_ended=record.last_ended,
        runs=state.runs,
        skipped=state.skipped,
        missed=state.missed,
        problem=problem or state.problem,
        warning=definition.warning,
    )


def _when(record: Record) -> str:
    recurrence = record.recurrence
    if isinstance(recurrence, Cron):
        return f"{recurrence.text} in {recurrence.zone.key}"
    assert isinstance(recurrence, Every)
    return f"every {record.definition.every or duration_text(recurrence.interval)}"
