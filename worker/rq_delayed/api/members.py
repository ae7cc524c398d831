"""The ways to add jobs to a batch."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from datetime import datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from rq import Queue, get_current_job
from rq.job import Job
from rq.queue import EnqueueData

from rq_delayed.store.batches.batches import refusals_explained
from rq_delayed.store.jobs.entries import JOBS_PER_SCRIPT

if TYPE_CHECKING:
    from rq_delayed.client import DelayedQueue, Label

MAX_MEMBERS = 10_000_000


class Members:
    prepare_data = staticmethod(Queue.prepare_data)
    """This is RQ's `Queue.prepare_data`, which describes a job for `enqueue_many` and `enqueue_many_at`."""
    _trace: str | None = None  # see `TracedQueue`

    def __init__(self, queue: "DelayedQueue", batch_id: str, adder: Job | None = None) -> None:
        # `adder` is the member that this is for, in whichever thread.
        self._queue, self._adder = queue, adder
        self.id = batch_id
        """The batch's id, for `queue.fetch_batch`."""
        # The queue that last held a member until a commit. Copies share the list.
        self._last_held: list[DelayedQueue] = []

    def on(self, queue: "DelayedQueue | str") -> Self:
        """Returns a copy of this batch that adds its jobs to another queue of the same Redis."""
        other = copy(self)
        other._queue = self._queue._sibling(queue)
        if other._queue._transactions is None:
            other._queue = other._queue._with(_transactions=self._queue._transactions)
        return other

    def after_commit(self, session: Any = None, *, using: str | None = None) -> Self:
        """Returns a copy of this batch whose new members wait for a commit, like `queue.after_commit`."""
        return self.on(self._queue.after_commit(session, using=using))

    def with_key(self, key: "Label") -> Self:
        """Returns a copy of this batch that labels its new members with `key`, like `queue.with_key`."""
        return self.on(self._queue.with_key(key))

    def enqueue(self, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        """Adds a job to the batch. It takes the options of the queue's `enqueue`, except `pipeline`."""
        with self._adding(kwargs) as queue:
            return queue.enqueue(f, *args, **kwargs)

    def enqueue_at(self, when: datetime, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        """Adds a job to the batch that is due at a time, like the queue's `enqueue_at`."""
        with self._adding(kwargs) as queue:
            return queue.enqueue_at(when, f, *args, **kwargs)

    def enqueue_in(self, delay: timedelta, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        """Adds a job to the batch that is due after a delay, like the queue's `enqueue_in`."""
        with self._adding(kwargs) as queue:
            return queue.enqueue_in(delay, f, *args, **kwargs)

    def enqueue_many(self, datas: Iterable[EnqueueData]) -> list[Job]:
        """Adds many jobs, each made by `prepare_data`. This is the quickest way to fill a batch.

        It stores them in steps, so workers can start on the first, and a bad entry leaves earlier ones
        stored.
        """
        jobs, rest = [], iter(datas)
        with self._adding({}) as queue:
            while some := list(islice(rest, JOBS_PER_SCRIPT)):
                jobs += queue._enqueue_some(some)
        return jobs

    def enqueue_many_at(self, entries: Iterable[tuple[datetime | timedelta, EnqueueData]]) -> list[Job]:
        """Adds many jobs with due times to the batch, like the queue's `enqueue_many_at`."""
        with self._adding({}) as queue:
            return queue.enqueue_many_at(entries)

    @contextmanager
    def _adding(self, options: Mapping[str, Any]) -> Iterator["DelayedQueue"]:
        if options.get("pipeline") is not None:
            raise ValueError("a batch takes no pipeline, which could be sent after it has ended")
        order: dict[str, object] = {"id": self.id, "queue": self._queue.name, "most": MAX_MEMBERS}
        if adder := self._adder or get_current_job():
            order["adder"] = adder.id
        if self._queue._open():
            self._last_held[:] = [self._queue]
        with refusals_explained(joining := {"batch": order}):
            yield self._queue._with(_joining=joining, _trace=self._trace)
