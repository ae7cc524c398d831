"""Writes due times to RQ's scheduled set without losing their fraction."""

import time
from datetime import datetime
from itertools import chain

from redis.client import Pipeline
from rq import Queue
from rq.exceptions import DuplicateJobError
from rq.job import Job, JobStatus

from rq_delayed.store import keys
from rq_delayed.store.scripts import run_script

# A job due sooner than this could fall between two of the timer's looks.
RING_WITHIN_SECONDS = 1


def score_of(due: datetime) -> float:
    """A whole score marks a job from stock RQ, which the timer holds to the end of its second."""
    return due.timestamp() + (0 if due.microsecond else 1e-6)


def ring_timer(pipeline: Pipeline, queue: str, score: float) -> None:
    if score < time.time() + RING_WITHIN_SECONDS:
        bell = keys.timer_bell(queue)
        pipeline.rpush(bell, 1)
        pipeline.ltrim(bell, 0, 0)
        pipeline.expire(bell, 5)


class PreciseQueue(Queue):
    """All of RQ's ways to delay a job lead through `schedule_job`: retries and repeats too."""

    def schedule_job(
        self, job: Job, datetime: datetime, pipeline: Pipeline | None = None, unique: bool = False
    ) -> Job:
        score = score_of(datetime)
        job._status = JobStatus.SCHEDULED
        if unique:
            self._schedule_unique(job, score)
            return job

        writes = self.connection.pipeline() if pipeline is None else pipeline
        writes.sadd(keys.QUEUES, self.key)
        job.save(pipeline=writes)
        writes.persist(job.key)  # an earlier job with this id may have left an expiry; the timer sets `ttl`
        writes.zadd(keys.scheduled(self.name), {job.id: score})
        ring_timer(writes, self.name, score)
        if pipeline is None:
            writes.execute()
        return job

    def _schedule_unique(self, job: Job, score: float) -> None:
        if not job._id:
            raise ValueError("unique=True requires an explicit job_id")
        args = {"queue": self.name, "id": job.id, "score": repr(score)}
        if not run_script(self.connection, "schedule_unique", args, *chain(*job.to_dict().items())):
            raise DuplicateJobError(f"Job with ID '{job.id}' already exists")
