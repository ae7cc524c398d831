"""Writes due times to RQ's scheduled set without losing their fraction."""

import time
from collections.abc import Mapping
from datetime import datetime
from itertools import chain
from typing import Any

from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.exceptions import DuplicateJobError, NoSuchJobError
from rq.job import Job, JobStatus

from rq_delayed.errors import TooLateError
from rq_delayed.store import keys
from rq_delayed.store.scripts import run_script, text

# A job due sooner than this could fall between two of the timer's looks.
RING_WITHIN_SECONDS = 1
JOBS_PER_TRANSACTION = 500


def score_of(due: datetime) -> float:
    """A whole score marks a job from stock RQ, which the timer holds to the end of its second."""
    return due.timestamp() + (0 if due.microsecond else 1e-6)


def reschedule(redis: Redis, job_id: str, due: datetime) -> None:
    moved, status = run_script(redis, "reschedule", {"id": job_id, "score": repr(score_of(due))})
    if not status:
        raise NoSuchJobError(f"there is no job {job_id!r}")
    if not moved:
        raise TooLateError(f"job {job_id!r} can't be rescheduled: its status is {text(status)}")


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
        if not unique:
            self.schedule_jobs({job: datetime}, pipeline)
            return job
        if not job._id:
            raise ValueError("unique=True requires an explicit job_id")
        args = {"queue": self.name, "id": job.id, "score": repr(score_of(datetime))}
        if not run_script(self.connection, "schedule_unique", args, *chain(*_as_scheduled(job).items())):
            raise DuplicateJobError(f"Job with ID '{job.id}' already exists")
        return job

    def schedule_jobs(self, dues: Mapping[Job, datetime], pipeline: Pipeline | None = None) -> None:
        # Serialized first, so that a job that can't be leaves none stored.
        entries = [(job, _as_scheduled(job), score_of(due)) for job, due in dues.items()]
        for first in range(0, len(entries), JOBS_PER_TRANSACTION):
            batch = entries[first : first + JOBS_PER_TRANSACTION]
            writes = self.connection.pipeline() if pipeline is None else pipeline
            writes.sadd(keys.QUEUES, self.key)
            for job, fields, _ in batch:
                writes.hset(job.key, mapping=fields)
                writes.persist(job.key)  # an earlier job with this id may have left an expiry
            writes.zadd(keys.scheduled(self.name), {job.id: score for job, _, score in batch})
            if min(score for _, _, score in batch) < time.time() + RING_WITHIN_SECONDS:
                bell = keys.timer_bell(self.name)
                writes.rpush(bell, 1)
                writes.ltrim(bell, 0, 0)
                writes.expire(bell, 5)
            if pipeline is None:
                writes.execute()


def _as_scheduled(job: Job) -> dict[Any, Any]:
    job._status = JobStatus.SCHEDULED
    return job.to_dict()
