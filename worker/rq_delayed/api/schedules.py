"""Schedules that the app makes at run time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import chain
from typing import Any, Unpack

import rq.utils
from rq.exceptions import DeserializationError
from rq.job import Job

from rq_delayed.api.schedule_options import PreparedSchedule, ScheduleOptions, check_name, prepare
from rq_delayed.errors import NoSuchScheduleError
from rq_delayed.model.recurrence import Cron, Every, milliseconds_of, moment_or_none
from rq_delayed.rq_adapter.clients import check_reads_bytes
from rq_delayed.rq_adapter.templates import job_of
from rq_delayed.rq_adapter.traced_queue import TracedQueue
from rq_delayed.store.schedules import records, stored
from rq_delayed.store.schedules.firing import fire_by_hand


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A stored schedule, as it was when it was read. Its times are in UTC."""

    name: str
    queue: str
    func: str
    cron: str | None
    time_zone: str | None
    every: timedelta | None
    start: datetime | None
    end: datetime | None
    max_runs: int | None
    key: str | None
    concurrency_policy: str
    starting_deadline: timedelta
    is_suspended: bool
    next_run: datetime | None
    """None while it is suspended, and once it has ended. It is in the past while a run waits for a timer."""
    last_run: datetime | None
    last_job_id: str | None
    last_outcome: str | None
    """Of the latest run that has ended: finished, failed, stopped, canceled, deleted or unknown.

    It is kept after the job has expired. It is unknown if the job vanished unseen, as by its `ttl`.
    """
    runs: int
    skipped: int
    """The due times that had no run because of "Forbid"."""
    missed: int
    """The due times that had no run because of an outage or a change of timing."""
    _make_job: Callable[[], Job] = field(repr=False, compare=False)

    @cached_property
    def job(self) -> Job:
        """What each run is a copy of, with its `timeout`, `meta` and so on. It is not stored."""
        try:
            job = self._make_job()
            job.args  # noqa: B018 (this unpacks them)
        except DeserializationError as error:
            cause = f"{type(error.__cause__).__name__}: {error.__cause__}"
            raise ValueError(
                f"this queue's serializer can't read the schedule {self.name!r}: {cause}"
            ) from error
        return job

    @property
    def args(self) -> list[Any]:
        return list(self.job.args)

    @property
    def kwargs(self) -> dict[str, Any]:
        return self.job.kwargs


class SchedulingQueue(TracedQueue):
    """A name is the schedule's in the whole database, as a job's id is."""

    def set_schedule(
        self, name: str, func: Any, *arguments: Any, **options: Unpack[ScheduleOptions]
    ) -> Schedule | Any:
        """Makes the schedule, or replaces its settings. Only a change of its timing moves its next run.

        The timing is `cron`, `time_zone`, `every` and `start`. Bad input raises `ValueError` or `TypeError`,
        and changes nothing. After `with_key`, each run has that key.
        """
        entry = self.prepare_schedule(name, func, *arguments, **options).entry(_now())
        return self._change(
            f"set_schedule({name!r})", lambda: self._schedule_of(stored.set_one(self.connection, entry))
        )

    def prepare_schedule(
        self, name: str, func: Any, *arguments: Any, **options: Unpack[ScheduleOptions]
    ) -> PreparedSchedule:
        """Checks and serializes a schedule on this queue, for `set_schedules`. It stores nothing."""
        self._check_connection()
        return prepare(self, self._job_key, name, (func, *arguments), options)

    def set_schedules(self, schedules: Iterable[PreparedSchedule]) -> None:
        """Sets many, about 10,000 to a round trip. If one is bad, none is set. It is safe to repeat."""
        now, entries = _now(), dict[str, stored.Entry]()
        for each in schedules:
            if not isinstance(each, PreparedSchedule):
                raise TypeError(f"each schedule comes from prepare_schedule, and is no {type(each).__name__}")
            if each.name in entries:
                raise ValueError(f"the schedule {each.name!r} is given twice")
            entries[each.name] = each.entry(now)
        store = partial(stored.set_many, self.connection, list(entries.values()))
        self._change(f"set_schedules, with {len(entries):,} of them", store)

    def get_schedule(self, name: str) -> Schedule | None:
        self._check_reading()
        found = records.read_records(self.connection, [check_name(name)], with_calls=True)
        return self._schedule_of(found[0]) if found else None

    def list_schedules(self, prefix: str = "") -> Iterator[Schedule]:
        """This queue's, by name. They can be changed or deleted on the way."""
        return chain.from_iterable(self._pages_of_schedules(prefix))

    def delete_schedule(self, name: str) -> bool | Any:
        """Nothing fires once this has returned. Runs that have fired go on. Returns whether there was one."""
        delete = partial(stored.change, self.connection, check_name(name), "delete")
        return self._change(f"delete_schedule({name!r})", delete)

    def suspend_schedule(self, name: str) -> None:
        self._change_schedule(name, "suspend")

    def resume_schedule(self, name: str) -> None:
        """It goes on with its next due time. Those that have passed are not made up."""
        self._change_schedule(name, "resume")

    def run_schedule(self, name: str, *, ignore_suspend: bool = False) -> str | Any:
        """Fires an extra run now, and returns its job's id. The due times stay as they are.

        Raises `RunSkippedError`, `ScheduleSuspendedError` or `NoSuchScheduleError`.
        """
        fire = partial(fire_by_hand, self.connection, check_name(name), ignore_suspend=ignore_suspend)
        return self._change(f"run_schedule({name!r})", lambda: fire()[0])

    def _change_schedule(self, name: str, action: stored.Action) -> None:
        def change() -> None:
            if not stored.change(self.connection, name, action):
                raise NoSuchScheduleError(name)

        self._change(f"{action}_schedule({check_name(name)!r})", change)

    def _check_reading(self) -> None:
        self._check_connection()
        check_reads_bytes(self.connection, "a schedule")

    def _pages_of_schedules(self, prefix: str) -> Iterator[list[Schedule]]:
        self._check_reading()
        if not isinstance(prefix, str):
            raise TypeError(f"a prefix is text, not {type(prefix).__name__}")
        pages = records.walk_stored(self.connection, self.name, prefix, with_calls=True)
        return (list(map(self._schedule_of, page)) for page in pages)

    def _schedule_of(self, record: records.Record) -> Schedule:
        state, definition, recurrence = record.state, record.definition, record.recurrence
        return Schedule(
            name=record.name,
            queue=definition.queue or "",
            func=definition.func or "",
            cron=recurrence.text if isinstance(recurrence, Cron) else None,
            time_zone=recurrence.zone.key if isinstance(recurrence, Cron) else None,
            every=recurrence.interval if isinstance(recurrence, Every) else None,
            start=moment_or_none(definition.start),
            end=moment_or_none(record.bounds.end),
            max_runs=definition.max_runs,
            key=definition.key,
            concurrency_policy="Forbid" if definition.forbids_overlap else "Allow",
            starting_deadline=timedelta(seconds=record.bounds.deadline_seconds),
            is_suspended=state.suspended,
            next_run=moment_or_none(next(iter(record.next_runs(1)), None)),
            last_run=moment_or_none(state.last_due),
            last_job_id=state.last_job,
            last_outcome=record.last_outcome,
            runs=state.runs,
            skipped=state.skipped,
            missed=state.missed,
            _make_job=partial(job_of, definition, self.job_class, self.connection, self.serializer),
        )


def _now() -> int:
    """Rounded down, so that in a test an interval from now has passed once time has moved by it."""
    now = rq.utils.now()
    return milliseconds_of(now.replace(microsecond=now.microsecond // 1000 * 1000))
