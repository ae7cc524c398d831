"""An RQ queue that writes due times without losing their fraction."""

import time
from collections.abc import Callable, Iterable
from copy import copy
from datetime import datetime
from functools import partial
from typing import Any

from redis.client import Pipeline
from rq import Queue
from rq.exceptions import DuplicateJobError
from rq.job import Job, JobStatus
from rq.queue import EnqueueData
from rq.serializers import resolve_serializer

from rq_delayed.rq_adapter.overrides import is_stock
from rq_delayed.store import keys
from rq_delayed.store.entries import Entry, entry_of, store_entries, store_if_new
from rq_delayed.store.gathering import gather
from rq_delayed.store.scheduling import score_of

# A job due sooner than this could fall between two of the timer's looks.
WAKE_WITHIN_SECONDS = 1


class PreciseQueue(Queue):
    """All of RQ's ways to delay a job lead through `schedule_job`: retries and repeats too."""

    def enqueue_at(self, datetime: datetime, f: Any, *args: Any, **kwargs: Any) -> Job:
        queue = self
        if kwargs.pop("unique", False):  # which rq 2.10 doesn't pass on
            queue = copy(self)
            queue.schedule_job = lambda job, due, **_: self.schedule_job(job, due, unique=True)  # type: ignore[method-assign]
        job: Job = super(PreciseQueue, queue).enqueue_at(datetime, f, *args, **kwargs)
        return job

    def schedule_job(
        self, job: Job, datetime: datetime, pipeline: Pipeline | None = None, unique: bool = False
    ) -> Job:
        self._inside_patches(job, datetime, partial(self._store, job, datetime, pipeline, unique))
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
        stand_in.connection = self.connection.pipeline()  # rq 2.10 writes past the pipeline that it is given
        stand_in._persist_job = lambda *_, **__: store()
        Queue.schedule_job(stand_in, job, due, pipeline=stand_in.connection)

    def _store(self, job: Job, due: datetime, pipeline: Pipeline | None, unique: bool) -> None:
        job._status, score, is_named = JobStatus.SCHEDULED, score_of(due), bool(job._id)
        if unique:
            if not is_named:
                raise ValueError("unique=True requires an explicit job_id")
            if not store_if_new(self.connection, self.name, entry_of(job, score)):
                raise DuplicateJobError(f"Job with ID '{job.id}' already exists")
            return
        if pipeline is None and gather(self, job, score):
            return

        # Plain commands: in fence.py a retry comes this way, and a script can't call another.
        writes = self.connection.pipeline() if pipeline is None else pipeline
        writes.sadd(keys.QUEUES, self.key)
        job.save(pipeline=writes)
        if is_named:
            writes.persist(job.key)  # an earlier job with this id may have left an expiry
        writes.zadd(keys.scheduled(self.name), {job.id: score})
        if score < time.time() + WAKE_WITHIN_SECONDS:
            wakeups = keys.timer_wakeups(self.name)
            writes.rpush(wakeups, 1)
            writes.ltrim(wakeups, 0, 0)
            writes.expire(wakeups, 5)
        if pipeline is None:
            writes.execute()

    def _schedule_many(
        self, orders: Iterable[tuple[datetime, EnqueueData]], pipeline: Pipeline | None
    ) -> list[Job]:
        maker = copy(self)
        if self.serializer is resolve_serializer(None):
            maker.serializer = None  # type: ignore[assignment]  # spares each job RQ's slow check of it
        jobs: dict[str, Job] = {}
        entries: list[Entry] = []

        def collect(job: Job, due: datetime) -> None:
            entries.append(entry_of(job, score_of(due)))

        for due, data in orders:
            if not hasattr(data, "_asdict"):
                raise TypeError(f"an entry's job comes from prepare_data, and is no {type(data).__name__}")
            if data.depends_on:
                raise ValueError("a scheduled job can't have depends_on: RQ would run it regardless")
            options = data._asdict()
            at_front = options.pop("at_front")
            job = maker.create_job(**options, status=JobStatus.SCHEDULED)
            job.enqueue_at_front = at_front or None
            if jobs.setdefault(job.id, job) is not job:
                raise ValueError(f"the job id {job.id!r} is given twice")
            self._inside_patches(job, due, partial(collect, job, due))

        store_entries(self.connection if pipeline is None else pipeline, self.name, entries)
        return list(jobs.values())
