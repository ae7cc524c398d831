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
    """A schedule that was stored with `set_schedule`, as it was when it was read. Its times are in UTC."""

    name: str
    """The schedule's name."""
    queue: str
    """The name of the queue on which its runs are enqueued."""
    func: str
    """The dotted path of its function."""
    cron: str | None
    """Its cron text, or None if it has `every`."""
    time_zone: str | None
    """The name of the time zone in which `cron` is read."""
    every: timedelta | None
    """The time between its runs, or None if it has `cron`."""
    start: datetime | None
    """The time before which nothing fires, if one was given."""
    end: datetime | None
    """The time after which nothing fires, if one was given."""
    max_runs: int | None
    """The number of runs after which it ends, if one was given."""
    key: str | None
    """The key that each run has, if the schedule was set after `with_key`."""
    concurrency_policy: str
    """Whether its runs may overlap: "Allow" or "Forbid"."""
    starting_deadline: timedelta
    """How late a run may still fire after an outage."""
    is_suspended: bool
    """Whether it is suspended."""
    next_run: datetime | None
    """When it is next due, or None if it is suspended or has ended. This is in the past while a run waits
    for a timer."""
    last_run: datetime | None
    """The due time of its latest run."""
    last_job_id: str | None
    """The id of its latest run's job."""
    last_outcome: str | None
    """The outcome of the latest run that has ended: "finished", "failed", "stopped", "canceled" or
    "deleted". It is kept after the job has expired. It is "unknown" if the job vanished before its outcome
    was seen, as by its `ttl`."""
    runs: int
    """How many due times have fired a run."""
    skipped: int
    """How many due times had no run because of "Forbid"."""
    missed: int
    """How many due times had no run because of an outage or a change of timing."""
    _make_job: Callable[[], Job] = field(repr=False, compare=False)

    @cached_property
    def job(self) -> Job:
        """An unsaved RQ job of which each run is a copy, with the other settings, such as `timeout`."""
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
        """The function's positional arguments."""
        return list(self.job.args)

    @property
    def kwargs(self) -> dict[str, Any]:
        """The function's keyword arguments."""
        return self.job.kwargs


class SchedulingQueue(TracedQueue):
    """A name is the schedule's in the whole database, as a job's id is."""

    def set_schedule(
        self, name: str, func: Any, *arguments: Any, **options: Unpack[ScheduleOptions]
    ) -> Schedule | Any:
        """Stores a recurring job under `name`, or replaces its settings, and returns the `Schedule`.

        `func` is a function or its dotted path, and `ScheduleOptions` lists the options. A name is unique in
        the whole Redis database, like a job's id. After `with_key`, each run has that key.

        Only a change of `cron`, `time_zone`, `every` or `start` moves the next run, so you can repeat the
        call each time your app starts. Bad input raises `ValueError` or `TypeError`, and changes nothing.
        """
        entry = self.prepare_schedule(name, func, *arguments, **options).entry(_now())
        return self._change(
            f"set_schedule({name!r})", lambda: self._schedule_of(stored.set_one(self.connection, entry))
        )

    def prepare_schedule(
        self, name: str, func: Any, *arguments: Any, **options: Unpack[ScheduleOptions]
    ) -> PreparedSchedule:
        """Checks and serializes a schedule for `set_schedules`. It takes the arguments of `set_schedule`."""
        self._check_connection()
        return prepare(self, self._job_key, name, (func, *arguments), options)

    def set_schedules(self, schedules: Iterable[PreparedSchedule]) -> None:
        """Stores many schedules, each made by `prepare_schedule`, in few round trips.

        If one is bad, none is stored. If Redis fails midway, it is safe to repeat the call.
        """
        now, entries = _now(), dict[str, stored.Entry]()
        for each in schedules:
            if not isinstance(each, PreparedSchedule):
                raise TypeError(
                    f"each schedule must come from prepare_schedule, but one is a {type(each).__name__}"
                )
            if each.name in entries:
                raise ValueError(f"the schedule {each.name!r} is given twice")
            entries[each.name] = each.entry(now)
        store = partial(stored.set_many, self.connection, list(entries.values()))
        self._change(f"set_schedules, with {len(entries):,} of them", store)

    def get_schedule(self, name: str) -> Schedule | None:
        """Returns the stored schedule of this name, or None if there is none."""
        self._check_reading()
        found = records.read_records(self.connection, [check_name(name)], with_calls=True)
        return self._schedule_of(found[0]) if found else None

    def list_schedules(self, prefix: str = "") -> Iterator[Schedule]:
        """Iterates over this queue's stored schedules whose names start with `prefix`, in order of name.

        You may change or delete them while you iterate.
        """
        return chain.from_iterable(self._pages_of_schedules(prefix))

    def delete_schedule(self, name: str) -> bool | Any:
        """Deletes a stored schedule, and returns whether there was one.

        Nothing fires once this has returned. Runs that have already fired go on.
        """
        delete = partial(stored.change, self.connection, check_name(name), "delete")
        return self._change(f"delete_schedule({name!r})", delete)

    def suspend_schedule(self, name: str) -> None:
        """Stops a stored schedule from firing until it is resumed. It raises `NoSuchScheduleError` for an
        unknown name.
        """
        self._change_schedule(name, "suspend")

    def resume_schedule(self, name: str) -> None:
        """Lets a suspended schedule fire again from its next due time. The runs in between are not made up.

        It raises `NoSuchScheduleError` for an unknown name.
        """
        self._change_schedule(name, "resume")

    def run_schedule(self, name: str, *, ignore_suspend: bool = False) -> str | Any:
        """Enqueues one extra run of a stored schedule now, and returns its job's id.

        The due times stay as they are. It raises `NoSuchScheduleError` for an unknown name, `RunSkippedError`
        if "Forbid" skips the run, and `ScheduleSuspendedError` for a suspended schedule, unless you pass
        `ignore_suspend`.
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
