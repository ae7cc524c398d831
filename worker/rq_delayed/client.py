"""The Python API for producers."""

import time
from collections.abc import Iterable
from copy import copy
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self
from uuid import UUID

import rq.utils
from redis.client import Pipeline
from rq.exceptions import NoSuchJobError
from rq.job import Job
from rq.queue import EnqueueData

from rq_delayed.api.batches import KEEP, Batch, NewBatch
from rq_delayed.api.limits import UNCHANGED, as_limits
from rq_delayed.api.schedules import SchedulingQueue
from rq_delayed.logs.outages import Trouble
from rq_delayed.model import keys
from rq_delayed.model.durations import as_duration
from rq_delayed.model.notes import Progress
from rq_delayed.rq_adapter import held_jobs
from rq_delayed.rq_adapter.clients import check_reads_bytes
from rq_delayed.rq_adapter.labels import as_label, read_stamped
from rq_delayed.rq_adapter.results import Awaited, look_at, pauses
from rq_delayed.store.batches.batches import read_batches
from rq_delayed.store.debounce.calls import cancel_call
from rq_delayed.store.flow import rules as flows
from rq_delayed.store.jobs.scheduling import cancel, reschedule
from rq_delayed.store.session import Session

Label = str | int | UUID
_MILLISECOND = timedelta(milliseconds=1)


def _due(when: datetime | timedelta, now: datetime) -> datetime:
    if isinstance(when, timedelta):
        return now + when
    if not isinstance(when, datetime):
        raise TypeError(f"a due time is a datetime or a timedelta, not {type(when).__name__}")
    return when


def _as_key(key: Label | None) -> str | None:
    return None if key is None else as_label("a key", key)


def id_of(job: Job | str) -> str:
    if not isinstance(job, Job | str):
        raise TypeError(f"a job or its id is wanted, not {type(job).__name__}")
    return job if isinstance(job, str) else job.id


def as_timeout(timeout: timedelta | float | None) -> float | None:
    return None if timeout is None else as_duration("timeout", timeout).total_seconds()


class DelayedQueue(SchedulingQueue):
    """A subclass of `rq.Queue` with exact due times, schedules, batches, limits and more.

    It takes the arguments of `rq.Queue`, and has all of its methods. The connection must be a plain
    `redis.Redis`; for a `redis.asyncio` client, use `AsyncDelayedQueue`.
    """

    def __new__(cls, *_: Any, **options: Any) -> Self:
        if "autocommit" in options:  # which django-rq gives to the class that its QUEUE_CLASS names
            from rq_delayed.django import for_django_rq

            cls = for_django_rq(cls)  # type: ignore[arg-type]
        return super().__new__(cls)

    def enqueue_many_at(
        self, entries: Iterable[tuple[datetime | timedelta, EnqueueData]], pipeline: Pipeline | None = None
    ) -> list[Job]:
        """Schedules many jobs, and returns them in order.

        Each entry is a pair of a due time or a delay, and what `queue.prepare_data(...)` returns.
        `depends_on` is refused. If an entry is bad, nothing is stored.

        The jobs are stored in several steps, so that Redis is not held up. If Redis fails midway, its error
        has `stored_jobs`, and `unsure_jobs` for those whose reply never came. Pass a `pipeline` to store all
        or nothing.
        """
        now = rq.utils.now()
        return self._schedule_many(((_due(when, now), data) for when, data in entries), pipeline)

    def reschedule(self, job: Job | str, when: datetime | timedelta) -> datetime:
        """Gives a scheduled or queued job a new due time, and returns that time.

        `job` is a job or its id, and `when` is a time or a delay from now. It raises `TooLateError` if the
        job has started or ended, and RQ's `NoSuchJobError` if the job is gone.
        """
        due, job_id = _due(when, rq.utils.now()), id_of(job)
        self._check_can_wait(job_id)
        self._change(f"reschedule({job_id!r})", partial(reschedule, self.connection, job_id, due))
        return due

    def cancel(self, job: Job | str) -> None:
        """Cancels a job that has not started.

        If this returns, the job will not run. Unlike RQ's `job.cancel()`, it raises `TooLateError` if the job
        has started or ended. It raises RQ's `NoSuchJobError` if the job is gone.
        """
        self._check_can_wait(id_of(job))
        self._change(f"cancel({id_of(job)!r})", partial(cancel, self.connection, id_of(job)))

    def result(self, job: Job | str, timeout: timedelta | float | None = None) -> Any:
        """Waits for a job to end, through any retries, and returns the job's return value.

        It raises `JobFailedError` if the job ends with no value, and `TimeoutError` once `timeout` has
        passed. It raises RQ's `NoSuchJobError` if the job is gone, as with `result_ttl=0`. A job whose
        dependency has failed waits for ever, so give a `timeout`.
        """
        between = pauses(id_of(job), as_timeout(timeout))
        while (ending := look_at(self.connection, [self._awaited(job)])[0]) is None:
            time.sleep(next(between))
        if isinstance(ending, Exception):
            raise ending
        return ending.value

    def progress(self, job: Job | str) -> Progress | None:
        """Returns what the job last reported with `progress()`, or None if it has reported nothing.

        It raises RQ's `NoSuchJobError` if the job is gone.
        """
        self._check_connection()
        [stored] = read_stamped(self.connection, id_of(job), keys.PROGRESS_FIELD)
        return Progress.read(stored) if stored else None

    def batch(
        self,
        *,
        on_complete: EnqueueData | None = None,
        on_success: EnqueueData | None = None,
        callback_queue: "DelayedQueue | str | None" = None,
        description: str | None = None,
        keep: timedelta | float = KEEP,
    ) -> NewBatch:
        """Returns a new `Batch`, a set of jobs that are counted together. Add them in a `with` block.

        The batch can end only after the block has, and never does if the block raises.

        - `on_complete` is a job that is enqueued once, when all members have ended, well or not. Make it with
          `queue.prepare_data(...)`.
        - `on_success` is a job that is enqueued once, when all members have finished successfully.
        - `callback_queue` is the queue for those two jobs, or its name. The default is this queue.
        - `description` is shown in lists of batches.
        - `keep` is how long the batch's record stays after its last member has ended, 7 days by default. A
          callback or a requeue that comes later finds no batch.
        """
        self._check_connection()
        callbacks = {"on_complete": on_complete, "on_success": on_success}
        return NewBatch(self, **callbacks, callback_queue=callback_queue, description=description, keep=keep)

    def fetch_batch(self, batch_id: str) -> Batch | None:
        """Returns the batch with this id, or None if there is none or it has expired."""
        if not isinstance(batch_id, str):
            raise TypeError(f"a batch's id is text, not {type(batch_id).__name__}")
        self._check_connection()
        return (
            Batch(self, batch_id) if read_batches(Session(self.connection, Trouble()), [batch_id]) else None
        )

    def with_key(self, key: Label) -> Self:
        """Returns a copy of this queue that labels each job it adds with `key`, such as a tenant's id.

        The keys of one queue take turns to start their jobs, and each can be limited. A key is a string of up
        to 256 printable characters, an integer or a UUID.
        """
        keyed = copy(self)
        keyed._job_key = as_label("a key", key)
        return keyed

    def debounce(
        self,
        name: Label,
        delay: timedelta | float,
        f: Any,
        /,
        *args: Any,
        max_wait: timedelta | float | None = None,
        **kwargs: Any,
    ) -> Job | Any:
        """Runs `f` once, `delay` after the last call with this `name`, with that call's arguments.

        It returns the job. With `max_wait`, the job is due no later than that long after the first call. A
        name has the same form as a key of `with_key`.

        It takes the options of `enqueue`, except `job_id`, `unique`, `depends_on` and `pipeline`. If `f` has
        a parameter named `max_wait`, pass that in `kwargs={...}`.
        """
        self._check_connection()
        wait = as_duration("delay", delay)
        longest = None if max_wait is None else as_duration("max_wait", max_wait, least=_MILLISECOND)
        return self._debounce(as_label("a debounce name", name), wait, longest, (f, *args), kwargs)

    def cancel_debounce(self, name: Label) -> bool | Any:
        """Cancels the debounced job that waits under this name, and returns whether there was one.

        A job that has already started goes on.
        """
        label = as_label("a debounce name", name)
        return self._change(
            f"cancel_debounce({label!r})", partial(cancel_call, self.connection, self.name, label)
        )

    def pause(self, duration: timedelta | float | None = None) -> None:
        """Stops workers from taking this queue's jobs, for `duration` or else until `resume` is called.

        Running jobs finish, and producers can still add jobs.
        """
        self._refuse_key("pause")
        length = None if duration is None else as_duration("duration", duration, least=_MILLISECOND)
        self._change("pause()", partial(flows.pause, self.connection, self.name, length))

    def resume(self) -> bool | Any:
        """Ends a `pause`, and any hold that a job has put on the queue or a key with `Snooze`.

        It returns False if the queue stays paused because a DelayedQueue resource has `paused: true` for it.
        """
        self._refuse_key("resume")
        return self._change("resume()", lambda: not flows.resume(self.connection, self.name))

    def limit(
        self,
        *,
        rate: str | None = UNCHANGED,
        concurrency: int | None = UNCHANGED,
        key: Label | None = None,
        per_key: bool = False,
    ) -> None:
        """Limits how often this queue's jobs start, and how many run at once, over all workers.

        `rate` is text such as "10/s", and `concurrency` is a number of jobs. None lifts a limit, and one that
        you leave out stays as it is.

        The limits are for the whole queue. With `key`, or after `with_key`, they are for that key's jobs, and
        with `per_key` for each key's. They win over those of a DelayedQueue resource until you call
        `clear_limits`.
        """
        key = self._job_key if key is None else key
        if per_key and key is not None:
            raise ValueError("give either key or per_key")
        limits = as_limits(rate, concurrency, per_key=per_key)
        self._change("limit()", partial(flows.set_limits, self.connection, self.name, limits, _as_key(key)))

    def clear_limits(self, key: Label | None = None) -> None:
        """Removes all the limits that `limit` has set, or with `key` only that key's.

        The limits of a DelayedQueue resource then apply again.
        """
        key = self._job_key if key is None else key
        self._change("clear_limits()", partial(flows.clear_limits, self.connection, self.name, _as_key(key)))

    def _awaited(self, job: Job | str) -> Awaited:
        self._check_connection()
        check_reads_bytes(self.connection)
        if held_jobs.is_held(job):
            raise NoSuchJobError(f"job {id_of(job)!r} is not in Redis, as its transaction has not committed")
        return Awaited(id_of(job), (job if isinstance(job, Job) else self).serializer)
