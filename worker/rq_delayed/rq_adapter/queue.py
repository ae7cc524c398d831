"""An RQ queue that writes due times without losing their fraction."""

import time
from collections.abc import Iterable
from copy import copy
from datetime import datetime
from itertools import chain
from typing import Any

from redis.client import Pipeline
from rq import Queue
from rq.exceptions import DuplicateJobError
from rq.job import Job, JobStatus
from rq.queue import EnqueueData
from rq.serializers import resolve_serializer

from rq_delayed.store import keys
from rq_delayed.store.scheduling import score_of
from rq_delayed.store.scripts import run_script

# A job due sooner than this could fall between two of the timer's looks.
WAKE_WITHIN_SECONDS = 1
JOBS_PER_SCRIPT = 250


class PreciseQueue(Queue):
    """All of RQ's ways to delay a job lead through `schedule_job`: retries and repeats too."""

    def enqueue_at(self, datetime: datetime, f: Any, *args: Any, **kwargs: Any) -> Job:
        if not kwargs.pop("unique", False):
            job: Job = super().enqueue_at(datetime, f, *args, **kwargs)
            return job
        # rq 2.10 ignores `unique` here. So RQ only builds the job, into a pipeline that is never sent.
        if not kwargs.get("job_id"):
            raise ValueError("unique=True requires an explicit job_id")
        job = super().enqueue_at(datetime, f, *args, **kwargs | {"pipeline": self.connection.pipeline()})
        return self.schedule_job(job, datetime, unique=True)

    def schedule_job(
        self, job: Job, datetime: datetime, pipeline: Pipeline | None = None, unique: bool = False
    ) -> Job:
        job._status, score = JobStatus.SCHEDULED, score_of(datetime)
        if unique:
            if not job._id:
                raise ValueError("unique=True requires an explicit job_id")
            args = {"queue": self.name, "unique": True, "jobs": [_entry(job, score)]}
            if not run_script(self.connection, "schedule", args):
                raise DuplicateJobError(f"Job with ID '{job.id}' already exists")
            return job

        # Plain commands: in fence.py a retry comes this way, and a script can't call another.
        writes = self.connection.pipeline() if pipeline is None else pipeline
        writes.sadd(keys.QUEUES, self.key)
        job.save(pipeline=writes)
        writes.persist(job.key)  # an earlier job with this id may have left an expiry
        writes.zadd(keys.scheduled(self.name), {job.id: score})
        if score < time.time() + WAKE_WITHIN_SECONDS:
            wakeups = keys.timer_wakeups(self.name)
            writes.rpush(wakeups, 1)
            writes.ltrim(wakeups, 0, 0)
            writes.expire(wakeups, 5)
        if pipeline is None:
            writes.execute()
        return job

    def _schedule_many(
        self, orders: Iterable[tuple[datetime, EnqueueData]], pipeline: Pipeline | None
    ) -> list[Job]:
        maker = copy(self)
        if self.serializer is resolve_serializer(None):
            maker.serializer = None  # type: ignore[assignment]  # spares each job RQ's slow check of it
        jobs: dict[str, Job] = {}
        entries = []
        for due, data in orders:
            if data.depends_on:
                raise ValueError("a scheduled job can't have depends_on: RQ would run it regardless")
            options = data._asdict()
            at_front = options.pop("at_front")
            job = maker.create_job(**options, status=JobStatus.SCHEDULED)
            job.enqueue_at_front = at_front or None
            if jobs.setdefault(job.id, job) is not job:
                raise ValueError(f"the job id {job.id!r} is given twice")
            entries.append(_entry(job, score_of(due)))

        for first in range(0, len(entries), JOBS_PER_SCRIPT):
            args = {"queue": self.name, "jobs": entries[first : first + JOBS_PER_SCRIPT]}
            run_script(self.connection if pipeline is None else pipeline, "schedule", args)
        return list(jobs.values())


def _entry(job: Job, score: float) -> tuple[object, ...]:
    """Flat and a tuple, which Python's garbage collector soon stops looking at."""
    return job.id, repr(score), *chain.from_iterable(job.to_dict().items())
