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
    """An `rq.Queue` whose `enqueue_in` and `enqueue_at` keep milliseconds.

    A job's `ttl` starts when it is due, not when it is scheduled.
    """

    def __new__(cls, *_: Any, **options: Any) -> Self:
        if "autocommit" in options:  # which django-rq gives to the class that its QUEUE_CLASS names
            from rq_delayed.django import for_django_rq

            cls = for_django_rq(cls)  # type: ignore[arg-type]
        return super().__new__(cls)

    def enqueue_many_at(
        self, entries: Iterable[tuple[datetime | timedelta, EnqueueData]], pipeline: Pipeline | None = None
    ) -> list[Job]:
        """Schedules many jobs, each given as its due time (or delay) and `DelayedQueue.prepare_data(...)`.

        If an entry is bad, nothing is stored. The jobs are stored in several steps, so that Redis
        is not held up. Pass a `pipeline` to store all in one. If Redis fails midway, its error has
        `stored_jobs`, and `unsure_jobs` for those whose reply never came. `depends_on` is refused.
        """
        now = rq.utils.now()
        return self._schedule_many(((_due(when, now), data) for when, data in entries), pipeline)

    def reschedule(self, job: Job | str, when: datetime | timedelta) -> datetime:
        """Gives a scheduled or queued job a new due time (or delay from now), and returns that time.

        Raises `TooLateError` if the job has started or ended, and RQ's `NoSuchJobError` if it is gone.
        """
        due, job_id = _due(when, rq.utils.now()), id_of(job)
        self._check_can_wait(job_id)
        self._change(f"reschedule({job_id!r})", partial(reschedule, self.connection, job_id, due))
        return due

    def cancel(self, job: Job | str) -> None:
        """Cancels a job that has not started, in one step: it is either canceled or runs.

        Raises as `reschedule` does. RQ's `job.cancel()` takes a running job too.
        """
        self._check_can_wait(id_of(job))
        self._change(f"cancel({id_of(job)!r})", partial(cancel, self.connection, id_of(job)))

    def result(self, job: Job | str, timeout: timedelta | float | None = None) -> Any:
        """Waits for a job to end, through its retries, and returns its value.

        Raises `JobFailedError` if it has none, `TimeoutError`, or RQ's `NoSuchJobError` if it is gone,
        as with `result_ttl=0`. A job whose dependency has failed waits for ever, so give a `timeout`.
        """
        between = pauses(id_of(job), as_timeout(timeout))
        while (ending := look_at(self.connection, [self._awaited(job)])[0]) is None:
            time.sleep(next(between))
        if isinstance(ending, Exception):
            raise ending
        return ending.value

    def progress(self, job: Job | str) -> Progress | None:
        """What the job last gave to `progress`, if anything. Raises RQ's `NoSuchJobError` if it is gone."""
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
        """For a `with` block, in which jobs are added to it. The callbacks come from `prepare_data`.

        `on_complete` is enqueued once all members have ended, and `on_success` once all have finished.
        Both go to `callback_queue`, or else to this queue. The batch's record stays for `keep` after its
        last member has ended: a callback or a requeue that comes later finds no batch.
        """
        self._check_connection()
        callbacks = {"on_complete": on_complete, "on_success": on_success}
        return NewBatch(self, **callbacks, callback_queue=callback_queue, description=description, keep=keep)

    def fetch_batch(self, batch_id: str) -> Batch | None:
        if not isinstance(batch_id, str):
            raise TypeError(f"a batch's id is text, not {type(batch_id).__name__}")
        self._check_connection()
        return (
            Batch(self, batch_id) if read_batches(Session(self.connection, Trouble()), [batch_id]) else None
        )

    def with_key(self, key: Label) -> Self:
        """This queue, with that key on every job that it makes. The keys of one queue take turns.

        A key is a string of up to 256 printable characters, an integer or a UUID.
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
        """Runs `f` once, `delay` after the last call with this name, and with that call's arguments.

        With `max_wait`, it is due no later than that long after the first call. It takes `enqueue`'s options,
        except `job_id`, `unique`, `depends_on` and `pipeline`. If `f` has a parameter named `max_wait`, pass
        that in `kwargs={...}`.
        """
        self._check_connection()
        wait = as_duration("delay", delay)
        longest = None if max_wait is None else as_duration("max_wait", max_wait, least=_MILLISECOND)
        return self._debounce(as_label("a debounce name", name), wait, longest, (f, *args), kwargs)

    def cancel_debounce(self, name: Label) -> bool | Any:
        """Cancels the job that waits under this name, and returns whether one did. A run goes on."""
        label = as_label("a debounce name", name)
        return self._change(
            f"cancel_debounce({label!r})", partial(cancel_call, self.connection, self.name, label)
        )

    def pause(self, duration: timedelta | float | None = None) -> None:
        """No job is claimed once this has returned, for `duration` or until `resume`. Running jobs finish."""
        self._refuse_key("pause")
        length = None if duration is None else as_duration("duration", duration, least=_MILLISECOND)
        self._change("pause()", partial(flows.pause, self.connection, self.name, length))

    def resume(self) -> bool | Any:
        """Ends a `pause`, and what snoozes hold back. Returns False if the resource still pauses it."""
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
        """Limits the starts, such as "10/s", and the jobs that run at once, over all workers.

        They are the whole queue's, one `key`'s (as after `with_key`), or with `per_key` each key's. None
        lifts a limit. What is set here wins over the resource until `clear_limits`.
        """
        key = self._job_key if key is None else key
        if per_key and key is not None:
            raise ValueError("give either key or per_key")
        limits = as_limits(rate, concurrency, per_key=per_key)
        self._change("limit()", partial(flows.set_limits, self.connection, self.name, limits, _as_key(key)))

    def clear_limits(self, key: Label | None = None) -> None:
        """Removes all that `limit` has set, or only one key's own limits. The resource's then hold again."""
        key = self._job_key if key is None else key
        self._change("clear_limits()", partial(flows.clear_limits, self.connection, self.name, _as_key(key)))

    def _awaited(self, job: Job | str) -> Awaited:
        self._check_connection()
        check_reads_bytes(self.connection)
        if held_jobs.is_held(job):
            raise NoSuchJobError(f"job {id_of(job)!r} is not in Redis, as its transaction has not committed")
        return Awaited(id_of(job), (job if isinstance(job, Job) else self).serializer)
