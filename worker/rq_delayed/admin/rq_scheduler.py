"""Takes over the jobs of the package rq-scheduler. It unpickles them, so it runs in the app's image."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import Any

from redis.exceptions import LockError
from rq import Queue
from rq.exceptions import DeserializationError, NoSuchJobError
from rq.job import Job
from rq.serializers import resolve_serializer

from rq_delayed.api.schedule_options import MAX_NAME_CHARACTERS, PreparedSchedule, check_size, is_name
from rq_delayed.errors import SetupError
from rq_delayed.model import keys
from rq_delayed.model.durations import duration_text
from rq_delayed.model.plans import Bounds
from rq_delayed.model.recurrence import Cron, Every, Recurrence, cron_in, milliseconds_of
from rq_delayed.model.text import text
from rq_delayed.model.words import counted
from rq_delayed.rq_adapter.templates import job_of, template_of
from rq_delayed.store.jobs.scheduling import due_of, score_of
from rq_delayed.store.schedules.records import Definition, read_records, walk_stored
from rq_delayed.store.session import Session
from rq_delayed_protocol.schedule import OWN_META_KEYS

LOCK, LOCK_SECONDS = "rq:scheduler_lock", 30
LOCK_PATIENCE_SECONDS = 75  # a scheduler that was killed holds it for its interval, and 10 s more
# It fires an overdue job however late it is, and so do we.
DEADLINE_SECONDS = 2**31 - 1
_ITS_META_KEYS = ("interval", "repeat", "cron_string", "use_local_timezone", "queue_class_name")


@dataclass(frozen=True)
class Finding:
    id: str
    is_taken: bool
    story: str  # what it has become, or why it is left
    due: datetime


@dataclass(frozen=True)
class _Adopted:
    answer: str


def local_zone() -> str:
    """That package reads cron text in its machine's zone."""
    name = os.environ.get("TZ") or str(Path("/etc/localtime").resolve())
    return "UTC" if name == "/etc/localtime" else name.rpartition("zoneinfo/")[2].removeprefix(":")


def take_over(session: Session, *, zone: str, dry_run: bool) -> Iterator[Finding]:
    redis: Any = session.redis
    stored = dict(_stored_calls(session))
    with _holding_its_lock(redis, dry_run=dry_run) as renew:
        for stored_id, score in dict(redis.zscan_iter(keys.RQ_SCHEDULER_JOBS, count=1000)).items():
            renew()
            job_id, due = text(stored_id), due_of(score)
            try:
                yield Finding(job_id, True, _take(session, job_id, score, zone, stored, dry_run=dry_run), due)
            except ValueError as error:
                yield Finding(job_id, False, str(error), due)


@contextmanager
def _holding_its_lock(redis: Any, *, dry_run: bool) -> Iterator[Any]:
    """A scheduler that had read a job before we took it would fire it, and book it again."""
    if dry_run:
        yield lambda: None
        return
    lock = redis.lock(LOCK, timeout=LOCK_SECONDS)
    if not lock.acquire(blocking_timeout=LOCK_PATIENCE_SECONDS):
        raise SetupError(f"rqscheduler holds its lock, {LOCK}: stop it, and try again")
    try:
        yield lock.reacquire
    finally:
        with suppress(LockError):
            lock.release()


def _take(
    session: Session, job_id: str, score: float, zone: str, stored: Mapping[str, str], *, dry_run: bool
) -> str:
    """Raises ValueError with the reason to leave it."""
    job, due = _fetch(session, job_id), due_of(score)
    if job._dependency_ids:
        raise ValueError("it depends on other jobs: cancel it in rq-scheduler, and give it to enqueue_at")
    if job.meta.get("interval") or job.meta.get("cron_string"):
        schedule, story = _as_schedule(job, due, zone)
        if twin := stored.get(_call_of(job, schedule.recurrence)):
            raise ValueError(f"the stored schedule {twin} has its call and its timing: cancel this job there")
        entry = schedule.entry(milliseconds_of(datetime.now(UTC)), first_due=milliseconds_of(due))
        order: dict[str, object] = {"entry": entry.for_script()}
        answer = "name_in_use" if dry_run and read_records(session.redis, [entry.name]) else "taken"
    else:
        story, order, answer = f"a job on {job.origin}", {"due": repr(score_of(due))}, "taken"
    if not dry_run:
        answer = session.ask(
            _Adopted, "schedules.adopt", set=keys.RQ_SCHEDULER_JOBS, id=job_id, score=score, **order
        ).answer
    if answer == "name_in_use":
        raise ValueError("a stored schedule has its name: cancel this job there, or delete that schedule")
    if answer == "changed":
        raise ValueError("the app has changed it meanwhile: import again")
    return story


def _stored_calls(session: Session) -> Iterator[tuple[str, str]]:
    """The app may have set a job's successor already, under a name of its own."""
    for record in chain.from_iterable(walk_stored(session.redis, None, "", with_calls=True)):
        if record.bounds.deadline_seconds == DEADLINE_SECONDS:  # an earlier import's
            continue
        with suppress(DeserializationError, ValueError):  # it is another app's
            job = job_of(record.definition, Job, session.redis, resolve_serializer(None))
            yield _call_of(job, record.recurrence), record.name


def _call_of(job: Job, recurrence: Recurrence) -> str:
    timing = recurrence.interval if isinstance(recurrence, Every) else recurrence.rule
    return repr((job.origin, job.func_name, job.instance, list(job.args), job.kwargs, timing))


def _fetch(session: Session, job_id: str) -> Job:
    try:
        job = Job.fetch(job_id, connection=session.redis)
    except NoSuchJobError:
        raise ValueError("its job has expired or was deleted, so it would never have run") from None
    if "unserialized" in job.meta:
        raise ValueError("its meta can't be unpickled here: run this in the app's image, or add --path")
    return job


def _as_schedule(job: Job, due: datetime, zone: str) -> tuple[PreparedSchedule, str]:
    theirs, start = job.meta, milliseconds_of(due)
    recurrence: Recurrence
    if interval := theirs.get("interval"):
        recurrence = Every(timedelta(seconds=interval))
        when = f"every {duration_text(recurrence.interval)}"
    else:
        recurrence = _cron(theirs["cron_string"], zone, start)
        when = f"{recurrence.text} in {recurrence.zone.key}"
    repeat = theirs.get("repeat")
    max_runs = None if repeat is None or repeat < 0 else max(1, repeat)  # there, 0 runs once too

    template = _template(job)
    name = job.id if is_name(job.id) else f"job-{re.sub('[^-A-Za-z0-9_]', '_', job.id)}"[:MAX_NAME_CHARACTERS]
    definition = Definition(
        bounds=str(Bounds(DEADLINE_SECONDS)),
        max_runs=max_runs,
        **template_of(template, name, has_fractions=False),
    )
    check_size(len(template.data) + len(definition.meta or b""))
    story = f"the schedule {name} on {job.origin}, {when}" + (
        f", {counted(max_runs, 'more time')}" if max_runs else ""
    )
    return PreparedSchedule(name, definition, recurrence, None), story


def _template(job: Job) -> Job:
    """Of a job that may have run, only what it was given."""
    try:
        func, args, kwargs = job.func_name, job.args, job.kwargs
    except Exception as error:
        raise ValueError(f"its call can't be unpickled here ({error.__cause__ or error})") from None
    meta = {key: value for key, value in job.meta.items() if key not in _ITS_META_KEYS}
    for own in set(OWN_META_KEYS).intersection(meta):
        raise ValueError(f"its meta has the key {own}, which rq-delayed sets in each run")
    template = Queue(job.origin, connection=job.connection).create_job(
        str(func),
        args,
        kwargs,
        timeout=(job.timeout and int(job.timeout)) or None,
        # There, -1 keeps the one job of all runs. Here it would keep each run for ever.
        result_ttl=None if job.result_ttl == -1 else job.result_ttl,
        ttl=job.ttl if job.ttl and job.ttl > 0 else None,
        failure_ttl=job.failure_ttl,
        description=job.description,
        meta=meta,
    )
    template.data, template.enqueue_at_front = job.data, job.enqueue_at_front
    for callback in ("success", "failure", "stopped"):
        for part in (f"_{callback}_callback_name", f"_{callback}_callback_timeout"):
            setattr(template, part, getattr(job, part))
    return template


def _cron(cron: str, zone: str, next_time: int) -> Cron:
    fields = cron.split()
    if len(fields) == 5 and not any(each.startswith(("*", "?")) for each in (fields[2], fields[4])):
        raise ValueError(f"{cron!r} needs both its day and its weekday to match there, and either here")
    if len(fields) == 5 and re.search(r"(^|,)\w+/", fields[4]):
        raise ValueError(f"{cron!r} has a weekday with a step and no end, which means other days here")
    recurrence = cron_in(cron, zone)
    if recurrence.after(next_time - 1) != next_time:
        raise ValueError(
            f"its next time is not one of {cron!r} in {recurrence.zone.key}: "
            "give the zone of rqscheduler's machine as --time-zone"
        )
    return recurrence
