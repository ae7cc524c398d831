"""Batches for producers that run on an event loop."""

import asyncio
from collections.abc import Iterable
from copy import copy
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Self

from rq.job import Job
from rq.queue import EnqueueData

from rq_delayed.api.batches import Batch, BatchStatus, NewBatch
from rq_delayed.store.batches.batches import Counts, State

if TYPE_CHECKING:
    from rq_delayed.api.async_queue import AsyncDelayedQueue
    from rq_delayed.client import Label


class AsyncBatch:
    """A `Batch` whose calls are awaited. `counts` and `state` are as the last `status` has read them."""

    prepare_data = staticmethod(Batch.prepare_data)
    counts: Counts
    state: State

    def __init__(self, batch: Batch) -> None:
        self.sync, self.id = batch, batch.id

    async def __aenter__(self) -> Self:
        if not isinstance(self.sync, NewBatch):
            raise TypeError("only a new batch has a block")
        entering = asyncio.ensure_future(asyncio.to_thread(self.sync.__enter__))
        try:
            await asyncio.shield(entering)
        except asyncio.CancelledError:
            self.sync._has_left.set()  # or its lease would be renewed for ever
            raise
        self.counts, self.state = Counts(0, 0, 0, 0, 0, 0), "open"
        return self

    async def __aexit__(self, error_class: object, *_: object) -> None:
        assert isinstance(self.sync, NewBatch)
        self.sync._has_left.set()
        await asyncio.to_thread(self.sync.__exit__, error_class)
        if not error_class:
            await self.status()

    def on(self, queue: "AsyncDelayedQueue | str") -> Self:
        other = copy(self)
        other.sync = self.sync.on(queue if isinstance(queue, str) else getattr(queue, "sync", queue))  # type: ignore[arg-type]
        return other

    def with_key(self, key: "Label") -> Self:
        other = copy(self)
        other.sync = self.sync.with_key(key)
        return other

    async def enqueue(self, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        return await asyncio.to_thread(self.sync.enqueue, f, *args, **kwargs)

    async def enqueue_at(self, when: datetime, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        return await asyncio.to_thread(self.sync.enqueue_at, when, f, *args, **kwargs)

    async def enqueue_in(self, delay: timedelta, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        return await asyncio.to_thread(self.sync.enqueue_in, delay, f, *args, **kwargs)

    async def enqueue_many(self, datas: Iterable[EnqueueData]) -> list[Job]:
        return await asyncio.to_thread(self.sync.enqueue_many, datas)

    async def enqueue_many_at(self, entries: Iterable[tuple[datetime | timedelta, EnqueueData]]) -> list[Job]:
        return await asyncio.to_thread(self.sync.enqueue_many_at, entries)

    async def status(self) -> BatchStatus:
        status = await asyncio.to_thread(self.sync.status)
        self.counts, self.state = status.counts, status.state
        return status

    async def cancel(self) -> int:
        return await asyncio.to_thread(self.sync.cancel)

    async def requeue_failed(self) -> int:
        return await asyncio.to_thread(self.sync.requeue_failed)
