"""The Python API for producers."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import rq.utils
from redis.client import Pipeline
from rq.job import Job
from rq.queue import EnqueueData

from rq_delayed.rq_adapter.queue import PreciseQueue
from rq_delayed.store.scheduling import reschedule


def _due(when: datetime | timedelta, now: datetime) -> datetime:
    if isinstance(when, timedelta):
        return now + when
    if not isinstance(when, datetime):
        raise TypeError(f"a due time is a datetime or a timedelta, not {type(when).__name__}")
    return when


class DelayedQueue(PreciseQueue):
    """An `rq.Queue` whose `enqueue_in` and `enqueue_at` keep milliseconds.

    A job's `ttl` starts when it is due, not when it is scheduled.
    """

    def enqueue_many_at(
        self, entries: Iterable[tuple[datetime | timedelta, EnqueueData]], pipeline: Pipeline | None = None
    ) -> list[Job]:
        """Schedules many jobs, each given as its due time (or delay) and `DelayedQueue.prepare_data(...)`.

        If an entry is bad, nothing is stored. The jobs are stored in several steps, so that Redis
        is not held up. Pass a `pipeline` to store all in one.
        """
        now = rq.utils.now()
        return self._schedule_many(((_due(when, now), data) for when, data in entries), pipeline)

    def reschedule(self, job: Job | str, when: datetime | timedelta) -> datetime:
        """Gives a scheduled or queued job a new due time (or delay from now), and returns that time.

        Raises `TooLateError` if the job has started or ended, and RQ's `NoSuchJobError` if it is gone.
        """
        due = _due(when, rq.utils.now())
        reschedule(self.connection, job if isinstance(job, str) else job.id, due)
        return due
