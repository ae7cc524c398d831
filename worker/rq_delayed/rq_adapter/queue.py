"""An RQ queue that writes due times without losing their fraction."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

import rq.utils
from redis import RedisError, ResponseError
from redis.client import Pipeline
from rq import Queue
from rq.job import Job, JobStatus
from rq.queue import EnqueueData

from rq_delayed.model import keys
from rq_delayed.rq_adapter import versions
from rq_delayed.rq_adapter.clients import check_connection, check_pipeline, check_reads_bytes, runs_scripts
from rq_delayed.rq_adapter.overrides import is_stock
from rq_delayed.store.dependents.registering import MOST_WATCHED
from rq_delayed.store.jobs.additions import Draft, add
from rq_delayed.store.jobs.entries import Entry, entry_of, script_slices, size_of, store_at_once
from rq_delayed.store.jobs.gathering import gather
from rq_delayed.store.jobs.scheduling import score_of

# A job due sooner than this could fall between two of the timer's looks.
WAKE_WITHIN_SECONDS = 1
_SMALL_BYTES = 2048


def due_after(delay: timedelta) -> datetime:
    try:
        return rq.utils.now() + delay
    except TypeError:
        raise TypeError(f"enqueue_in takes a timedelta first, {_instead_of(delay)}") from None


def check_due(due: datetime) -> None:
    if not hasattr(due, "timestamp"):
        raise TypeError(f"enqueue_at takes a datetime first, {_instead_of(due)}")


def _instead_of(given: object) -> str:
    """A number is never read as seconds: it could as well be milliseconds, or a Unix time."""
    if isinstance(given, int | float):
        advice = f"for seconds from now, write enqueue_in(timedelta(seconds={given}), ...)"
        if given > 10**9:
            advice = f"for a Unix time, write enqueue_at(datetime.fromtimestamp({given}, UTC), ...)"
    elif isinstance(given, str) and given[:1].isdigit():
        advice = (
            "write enqueue_at(datetime.fromisoformat(text), ...), or enqueue_in(timedelta(minutes=5), ...)"
        )
    elif isinstance(given, timedelta):
        advice = "give a delay to enqueue_in"
    elif isinstance(given, datetime):
        advice = "give a time to enqueue_at"
    elif isinstance(given, date):
        advice = "give enqueue_at a datetime, which has a time of day"
    else:
        advice = "when comes before the function, as in enqueue_in(timedelta(seconds=5), function)"
    return f"not {type(given).__name__}: {advice}"


def check_prepared(datas: Iterable[object]) -> None:
    for data in datas:
        if not hasattr(data, "_asdict"):
            raise TypeError(f"an entry's job comes from prepare_data, and this is a {type(data).__name__}")


def check_distinct(datas: Iterable[EnqueueData]) -> None:
    for job_id, count in Counter(data.job_id for data in datas if data.job_id).most_common(1):
        if count > 1:
            raise ValueError(f"the job id {job_id!r} is given twice")


def check_without_parents(data: EnqueueData) -> None:
    if data.depends_on:
        raise ValueError("enqueue_many_at takes no depends_on: give such a job to enqueue_at")


class PreciseQueue(versions.Queue):
    """All of RQ's ways to delay a job lead through `schedule_job`: retries and repeats too."""

    _is_fenced = False  # fence.py runs its pipelines inside a script, which can't call another
    _checked: object = None  # the connection, once it is known to be of the right kind
    _joining: Mapping[str, Any] = {}  # the `batch` that its jobs join, as joining.lua takes it

    def enqueue_in(self, time_delta: timedelta, func: Any, *args: Any, **kwargs: Any) -> Job:
        """Schedules a job to run after a delay, and returns the job. It works like `enqueue_at`."""
        return self.enqueue_at(due_after(time_delta), func, *args, **kwargs)

    def enqueue_at(self, datetime: datetime, f: Any, *args: Any, **kwargs: Any) -> Job:
        """Schedules a job to run at a time, and returns the job. It takes the options of RQ's `enqueue`.

        Unlike in RQ, the due time keeps its milliseconds, and the job's `ttl` starts when the job is due. A
        `datetime` with no zone is local time.
        """
        check_due(datetime)
        queue = self
        if kwargs.pop("unique", False):  # which rq up to 2.10 doesn't pass on
            queue = copy(self)
            queue.schedule_job = lambda job, due, **_: self.schedule_job(job, due, unique=True)  # type: ignore[method-assign]
        job: Job = super(PreciseQueue, queue).enqueue_at(datetime, f, *args, **kwargs)
        return job

    def schedule_job(
        self, job: Job, datetime: datetime, pipeline: Pipeline | None = None, unique: bool = False
    ) -> Job:
        self._inside_patches(job, datetime, partial(self._store, job, datetime, pipeline, unique))
        return job

    def setup_dependencies(self, job: Job, pipeline: Pipeline | None = None) -> Job:
        is_our_step = isinstance(pipeline, Draft) and pipeline.real is None
        if not (is_our_step and len(job._dependency_ids) > MOST_WATCHED):
            if job._dependency_ids:
                check_reads_bytes(self.connection, "a job's parent")
            return super().setup_dependencies(job, pipeline=pipeline)
        assert isinstance(pipeline, Draft)
        job._status = JobStatus.DEFERRED
        job.save(pipeline=pipeline)
        self.deferred_job_registry.add(job, pipeline=pipeline, ttl=job.ttl)
        pipeline.add_parents_in_steps(job)
        job.cleanup(ttl=job.ttl, pipeline=pipeline)
        return job

    def _inside_patches(self, job: Job, due: datetime, store: Callable[[], None]) -> None:
        """Tracers such as OpenTelemetry's wrap `Queue.schedule_job`, to put the trace's id into the job.

        So that method is called, with `store` as its step that saves the job. Its other writes, which drop
        the due time's fraction, go to a pipeline that is never sent.
        """
        if is_stock(Queue.schedule_job):
            store()
            return
        stand_in: Any = copy(self)
        stand_in.connection = self.connection.pipeline()  # rq up to 2.10 writes past the one it is given
        versions.replace_saving(stand_in, store)
        Queue.schedule_job(stand_in, job, due, pipeline=stand_in.connection)

    def _check_connection(self) -> None:
        if self._checked is not self.connection:
            check_connection(self.connection)
            self._checked = self.connection

    def _can_draft(self, pipeline: Pipeline | None) -> bool:
        """Whether jobs can be stored by way of additions.py. Raises if they can't be stored at all."""
        self._check_connection()
        check_pipeline(pipeline)
        return runs_scripts(self.connection, pipeline) and not (self._is_fenced and pipeline is not None)

    def _store(self, job: Job, due: datetime, pipeline: Pipeline | None, unique: bool) -> None:
        job._status, score, is_named = JobStatus.SCHEDULED, score_of(due), bool(job._id)
        if unique and not is_named:
            raise ValueError("unique=True requires an explicit job_id")
        # A retry or a repeat has had its parents' ends.
        has_parents = bool(job._dependency_ids) and not (job.started_at or job.enqueued_at)
        is_simple = not (unique or has_parents)
        if pipeline is None and is_simple and gather(self, job, score):
            return

        can_draft = self._can_draft(pipeline)
        if can_draft and is_simple and (entry := self._small_entry(job, score)):
            store_at_once(self.connection, self.name, [entry], pipeline, **self._joining)  # quicker
            return

        def write(writes: Pipeline) -> list[Job]:
            job._status = JobStatus.SCHEDULED  # an earlier try may have deferred it
            if has_parents:
                self.setup_dependencies(job, pipeline=writes)
            writes.sadd(keys.QUEUES, self.key)
            if job._status == JobStatus.DEFERRED:  # see store/dependents/delay.lua
                writes.hset(job.key, keys.NOT_BEFORE_FIELD, f"{rq.utils.utcformat(job.created_at)} {score!r}")
                writes.persist(job.key)  # its `ttl` starts when it is due
                writes.persist(keys.parents(job.id))
                versions.keep_deferred(self, job, writes)
                return [job]
            job.save(pipeline=writes)
            writes.zadd(keys.scheduled(self.name), {job.id: score})
            if score < time.time() + WAKE_WITHIN_SECONDS:
                wakeups = keys.timer_wakeups(self.name)
                writes.rpush(wakeups, 1)
                writes.ltrim(wakeups, 0, 0)
                writes.expire(wakeups, 5)
            return [job]

        if can_draft or unique:
            add(self.connection, pipeline, write, unique=unique, **self._joining)
            return
        writes = self.connection.pipeline() if pipeline is None else pipeline
        write(writes)
        if is_named:
            writes.persist(job.key)  # an earlier job with this id may have left an expiry
        if pipeline is None:
            writes.execute()

    def _small_entry(self, job: Job, score: float) -> Entry | None:
        """None unless the job is small, and stored just as RQ would."""
        is_plain = type(job) is Job and is_stock(Job.save) and "save" not in vars(job)
        if not (is_plain and self.key == keys.queue(self.name) and len(job.data) <= _SMALL_BYTES):
            return None
        return entry if size_of(entry := entry_of(job, score)) <= 2 * _SMALL_BYTES else None

    def _make(self, data: EnqueueData, status: JobStatus, group_id: str | None = None) -> Job:
        options = data._asdict()
        at_front = options.pop("at_front")
        job = self.create_job(**options, status=status, group_id=group_id)
        job.enqueue_at_front = job.enqueue_at_front or at_front or None
        return job

    def _schedule_many(
        self, orders: Iterable[tuple[datetime, EnqueueData]], pipeline: Pipeline | None
    ) -> list[Job]:
        self._check_connection()
        check_pipeline(pipeline)
        jobs: dict[str, Job] = {}
        entries: list[Entry] = []

        def collect(job: Job, due: datetime) -> None:
            entries.append(entry_of(job, score_of(due)))

        for due, data in orders:
            check_prepared([data])
            check_without_parents(data)
            job = self._make(data, JobStatus.SCHEDULED)
            if jobs.setdefault(job.id, job) is not job:
                raise ValueError(f"the job id {job.id!r} is given twice")
            self._inside_patches(job, due, partial(collect, job, due))

        made = list(jobs.values())
        for part in script_slices(entries):
            try:
                store_at_once(self.connection, self.name, entries[part], pipeline, **self._joining)
            except RedisError as error:  # it keeps its class, which callers catch
                stored, unsure = made[: part.start], [] if isinstance(error, ResponseError) else made[part]
                vars(error).update(stored_jobs=stored, unsure_jobs=unsure)
                error.add_note(
                    f"Of {len(made)} jobs the first {len(stored)} are stored, and the next {len(unsure)} "
                    "may be: see this error's stored_jobs and unsure_jobs."
                )
                raise
        return made
