"""The ways to add jobs to a batch."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from datetime import datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from redis import ResponseError
from rq import Queue, get_current_job
from rq.job import Job
from rq.queue import EnqueueData

from rq_delayed.errors import BatchClosedError
from rq_delayed.store.batches.batches import refusal_of
from rq_delayed.store.jobs.entries import JOBS_PER_SCRIPT

if TYPE_CHECKING:
    from rq_delayed.client import DelayedQueue, Label

MAX_MEMBERS = 10_000_000

_REFUSALS = {
    "gone": "is not open yet, has expired, or is in another Redis: add its jobs inside its `with` block",
    "canceled": "has been canceled",
    "sealed": "is sealed, as its block has ended: now only one of its running members can add to it",
}


class Members:
    prepare_data = staticmethod(Queue.prepare_data)
    _trace: str | None = None  # see `TracedQueue`

    def __init__(self, queue: "DelayedQueue", batch_id: str, adder: Job | None = None) -> None:
        """`adder` is the member that this is for, in whichever thread."""
        self._queue, self.id, self._adder = queue, batch_id, adder

    def on(self, queue: "DelayedQueue | str") -> Self:
        """The same batch, to add jobs on another queue of the same Redis."""
        other = copy(self)
        other._queue = self._queue._sibling(queue)
        return other

    def with_key(self, key: "Label") -> Self:
        return self.on(self._queue.with_key(key))

    def enqueue(self, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        with self._adding(kwargs) as queue:
            return queue.enqueue(f, *args, **kwargs)

    def enqueue_at(self, when: datetime, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        with self._adding(kwargs) as queue:
            return queue.enqueue_at(when, f, *args, **kwargs)

    def enqueue_in(self, delay: timedelta, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        with self._adding(kwargs) as queue:
            return queue.enqueue_in(delay, f, *args, **kwargs)

    def enqueue_many(self, datas: Iterable[EnqueueData]) -> list[Job]:
        """The quickest way. It stores them in steps as it goes, so workers can start on the first."""
        jobs, rest = [], iter(datas)
        with self._adding({}) as queue:
            while some := list(islice(rest, JOBS_PER_SCRIPT)):
                jobs += queue._enqueue_some(some)
        return jobs

    def enqueue_many_at(self, entries: Iterable[tuple[datetime | timedelta, EnqueueData]]) -> list[Job]:
        with self._adding({}) as queue:
            return queue.enqueue_many_at(entries)

    @contextmanager
    def _adding(self, options: Mapping[str, Any]) -> Iterator["DelayedQueue"]:
        if options.get("pipeline") is not None:
            raise ValueError("a batch takes no pipeline, which could be sent after it has ended")
        order: dict[str, object] = {"id": self.id, "queue": self._queue.name, "most": MAX_MEMBERS}
        if adder := self._adder or get_current_job():
            order["adder"] = adder.id
        try:
            yield self._queue._with(_joining={"batch": order}, _trace=self._trace)
        except ResponseError as error:
            if (cause := refusal_of(error)) == "full":
                raise ValueError(f"a batch has at most {MAX_MEMBERS:,} members") from None
            if cause:
                raise BatchClosedError(f"batch {self.id} {_REFUSALS[cause]}") from None
            raise
