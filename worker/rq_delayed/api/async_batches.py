"""Batches for producers that run on an event loop."""

import asyncio
from collections.abc import Iterable
from copy import copy
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Self

from rq.job import Job
from rq.queue import EnqueueData

from rq_delayed.api import batches
from rq_delayed.api.batches import Batch, BatchStatus, NewBatch
from rq_delayed.store.batches.batches import Counts, State

if TYPE_CHECKING:
    from rq_delayed.api.async_queue import AsyncDelayedQueue
    from rq_delayed.client import Label


class AsyncBatch:
    """A `Batch` whose calls are awaited, as `AsyncDelayedQueue` returns it."""

    prepare_data = staticmethod(Batch.prepare_data)
    counts: Counts
    """The counts as they were at `fetch_batch`, the end of the block, or the last `await batch.status()`."""
    state: State
    """The batch's state at that same moment."""

    def __init__(self, batch: Batch, queue: "AsyncDelayedQueue") -> None:
        self.sync, self.id, self._queue = batch, batch.id, queue

    async def __aenter__(self) -> Self:
        if not isinstance(self.sync, NewBatch):
            raise TypeError("only a new batch, from queue.batch(...), can be used in `async with`")
        await self._queue.call(self.sync._open, await self._queue._now())
        self._renewer = asyncio.create_task(self._keep_renewing(self.sync))
        self.counts, self.state = Counts(0, 0, 0, 0, 0, 0), "open"
        return self

    async def __aexit__(self, error_class: object, *_: object) -> None:
        assert isinstance(self.sync, NewBatch)
        self._renewer.cancel()
        is_done = await self._queue.call(
            self.sync._close, await self._queue._now(), has_raised=bool(error_class)
        )
        if is_done and not error_class:
            await self.status()

    def on(self, queue: "AsyncDelayedQueue | str") -> Self:
        other = copy(self)
        other.sync = self.sync.on(getattr(queue, "sync", queue))  # type: ignore[arg-type]
        if not isinstance(queue, str):
            other._queue = copy(queue if hasattr(queue, "sync") else self._queue)
            other._queue._database = other._queue._database or self._queue._database
        return other

    def with_key(self, key: "Label") -> Self:
        other = copy(self)
        other.sync = self.sync.with_key(key)
        return other

    def after_commit(self, session: Any = None, *, using: str | None = None) -> Self:
        other = copy(self)
        other._queue = self._queue.after_commit(session, using=using)
        return other

    async def enqueue(self, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        return await self._queue.call((await self._now()).enqueue, f, *args, **kwargs)

    async def enqueue_at(self, when: datetime, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        return await self._queue.call((await self._now()).enqueue_at, when, f, *args, **kwargs)

    async def enqueue_in(self, delay: timedelta, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        return await self._queue.call((await self._now()).enqueue_in, delay, f, *args, **kwargs)

    async def enqueue_many(self, datas: Iterable[EnqueueData]) -> list[Job]:
        return await self._queue.call((await self._now()).enqueue_many, datas)

    async def enqueue_many_at(self, entries: Iterable[tuple[datetime | timedelta, EnqueueData]]) -> list[Job]:
        return await self._queue.call((await self._now()).enqueue_many_at, entries)

    async def status(self) -> BatchStatus:
        status = await self._queue.call(self.sync.status)
        self.counts, self.state = status.counts, status.state
        return status

    async def cancel(self) -> int | Any:
        return await self._queue.call((await self._now()).cancel)

    async def requeue_failed(self) -> int | Any:
        return await self._queue.call((await self._now()).requeue_failed)

    async def _now(self) -> Batch:
        """See `AsyncDelayedQueue._now`."""
        if self._queue._database is None:
            return self.sync
        batch = copy(self.sync)
        now = await self._queue._now()
        batch._queue = batch._queue._with(_transactions=now._transactions, _call=now._call)
        return batch

    async def _keep_renewing(self, batch: NewBatch) -> None:
        while True:
            await asyncio.sleep(batches.LEASE_SECONDS / 3)
            await self._queue.call(batch._renew, batches.LEASE_SECONDS)
