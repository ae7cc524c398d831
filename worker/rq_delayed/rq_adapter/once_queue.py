"""An RQ queue that enqueues a job once, and with nothing from an earlier job with its id."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

import rq.utils
from redis.client import Pipeline
from rq.job import Job, JobStatus
from rq.queue import EnqueueData

from rq_delayed.rq_adapter.queue import PreciseQueue, check_distinct
from rq_delayed.store.dependents.registering import MOST_WATCHED
from rq_delayed.store.jobs.additions import Draft, add


class OnceQueue(PreciseQueue):
    """RQ still writes the jobs, with whatever an app or a tracer has changed in it, but to a draft."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A proxy may be bound to its client only later, as in Flask. It is checked at its first use.
        with suppress(RuntimeError):
            self._check_connection()

    def enqueue_job(
        self, job: Job, pipeline: Pipeline | None = None, at_front: bool = False, unique: bool = False
    ) -> Job:
        if self._is_refused(job, pipeline, unique) or not self._can_draft(pipeline):
            return super().enqueue_job(job, pipeline=pipeline, at_front=at_front, unique=unique)
        if not self.is_async:  # RQ runs it at once
            if job._id and not unique:
                add(self.connection, None, lambda _: [job])
            return super().enqueue_job(job, pipeline=pipeline, at_front=at_front, unique=unique)

        status, is_limited = job._status, _is_limited(job)
        if at_front and len(job._dependency_ids) > MOST_WATCHED:  # a script will queue it
            job.enqueue_at_front = True

        def write(draft: Draft) -> list[Job]:
            job._status = status  # an earlier try may have deferred it
            queue, writes = (self._drafting_limited(draft), None) if is_limited else (self, draft)
            return [super(OnceQueue, queue).enqueue_job(job, pipeline=writes, at_front=at_front)]

        replies = add(self.connection, pipeline, write, unique=unique, **self._joining)
        if is_limited and replies and job.id in map(rq.utils.as_text, replies[-1]):  # it was let through
            job._status, job.enqueued_at = JobStatus.QUEUED, rq.utils.now()
        return job

    def enqueue_many(
        self, job_datas: Iterable[EnqueueData], pipeline: Pipeline | None = None, group_id: str | None = None
    ) -> list[Job]:
        if not (self._can_draft(pipeline) and self.is_async):
            return super().enqueue_many(job_datas, pipeline=pipeline, group_id=group_id)
        datas = list(job_datas)
        check_distinct(datas)
        free: list[Job] = []
        dependents = [self._make(data, JobStatus.DEFERRED, group_id) for data in datas if data.depends_on]

        def write(draft: Draft) -> list[Job]:
            plain = [data for data in datas if not data.depends_on]
            free.extend(super(OnceQueue, self).enqueue_many(plain, pipeline=draft, group_id=group_id))
            for job in dependents:  # all exist before any looks at its parents, which may be among them
                job.save(pipeline=draft)
            return free + dependents

        add(self.connection, pipeline, write, only_queued_join=True, **self._joining)
        if dependents and pipeline is not None:
            pipeline.execute()  # as RQ does
        for job in dependents:
            job._status = JobStatus.QUEUED
            OnceQueue.enqueue_job(self, job, at_front=bool(job.enqueue_at_front))
        return free + sorted(dependents, key=lambda job: job._status != JobStatus.DEFERRED)  # RQ's order

    def _is_refused(self, job: Job, pipeline: Pipeline | None, unique: bool) -> bool:
        """Whether RQ's `enqueue_job` raises an error for it, before it stores anything."""
        if _is_limited(job):
            return unique or pipeline is not None
        return unique and bool(job._dependency_ids or not job._id)

    def _drafting_limited(self, draft: Draft) -> "OnceQueue":
        """RQ refuses a pipeline for a job with a rate limit, though each of its steps takes one."""

        def drafted(step: Any, job: Job, **options: Any) -> Any:
            return step(job, **options | {"pipeline": draft})

        queue: Any = copy(self)
        for name in ("setup_dependencies", "_enqueue_rate_limited_job"):
            setattr(queue, name, partial(drafted, getattr(self, name)))
        return queue  # type: ignore[no-any-return]


def _is_limited(job: Job) -> bool:
    return getattr(job, "has_rate_limit", False)  # rq 2 has no rate limits
