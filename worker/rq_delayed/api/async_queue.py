"""The Python API for producers that run on an event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextvars import Context, copy_context
from copy import copy
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self, Unpack

from redis import Redis
from rq.job import Job
from rq.queue import EnqueueData

from rq_delayed.api.async_batches import AsyncBatch
from rq_delayed.api.coalescing import Coalescer
from rq_delayed.api.schedule_options import PreparedSchedule, ScheduleOptions
from rq_delayed.api.schedules import Schedule
from rq_delayed.client import DelayedQueue, Label, as_timeout, id_of
from rq_delayed.model.notes import Progress
from rq_delayed.rq_adapter.queue import check_due, due_after
from rq_delayed.rq_adapter.results import look_at, pauses
from rq_delayed.store.jobs.gathering import Gathering, gathering

_Making = tuple[Context, Callable[[], Job]]


class AsyncDelayedQueue:
    """A `DelayedQueue` whose calls are awaited. It takes the same arguments, with the same plain `Redis`.

    Jobs are serialized and stored on a thread, and those that tasks add at the same time in one round trip.
    `sync` is the queue underneath.
    """

    prepare_data = staticmethod(DelayedQueue.prepare_data)

    def __init__(self, name: str = "default", connection: Redis | None = None, **options: Any) -> None:
        self.sync = DelayedQueue(name, connection=connection, **options)
        self._writes = Coalescer(partial(_store, self.sync))
        # One by one, so that the last call counts, and apart, so that other jobs don't wait for them.
        self._debounces = Coalescer(partial(_store, self.sync))
        self._looks = Coalescer(partial(look_at, self.sync.connection))

    @property
    def name(self) -> str:
        return self.sync.name

    def with_key(self, key: Label) -> Self:
        keyed = copy(self)
        keyed.sync = self.sync.with_key(key)
        return keyed

    async def enqueue(self, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        if not self._can_gather(kwargs):
            return await asyncio.to_thread(self.sync.enqueue, f, *args, **kwargs)
        return await _add(self._writes, partial(self.sync._enqueue_gathered, f, args, kwargs))

    async def enqueue_at(self, when: datetime, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        check_due(when)
        make = partial(self.sync.enqueue_at, when, f, *args, **kwargs)
        return await (_add(self._writes, make) if self._can_gather(kwargs) else asyncio.to_thread(make))

    async def enqueue_in(self, delay: timedelta, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        return await self.enqueue_at(due_after(delay), f, *args, **kwargs)

    async def enqueue_many_at(self, entries: Iterable[tuple[datetime | timedelta, EnqueueData]]) -> list[Job]:
        return await asyncio.to_thread(self.sync.enqueue_many_at, entries)

    async def debounce(
        self, name: Label, delay: timedelta | float, f: Any, /, *args: Any, **kwargs: Any
    ) -> Job:
        return await _add(self._debounces, partial(self.sync.debounce, name, delay, f, *args, **kwargs))

    async def reschedule(self, job: Job | str, when: datetime | timedelta) -> datetime:
        return await asyncio.to_thread(self.sync.reschedule, job, when)

    async def cancel(self, job: Job | str) -> None:
        await asyncio.to_thread(self.sync.cancel, job)

    async def result(self, job: Job | str, timeout: timedelta | float | None = None) -> Any:
        """As `DelayedQueue.result`. A task that waits holds no thread and no connection."""
        between = pauses(id_of(job), as_timeout(timeout))
        while (ending := await self._looks.ask(self.sync._awaited(job))) is None:
            await asyncio.sleep(next(between))
        return ending.value

    async def progress(self, job: Job | str) -> Progress | None:
        return await asyncio.to_thread(self.sync.progress, job)

    def batch(self, *, callback_queue: "AsyncDelayedQueue | str | None" = None, **options: Any) -> AsyncBatch:
        """For an `async with` block. It takes the options of `DelayedQueue.batch`."""
        target = callback_queue.sync if isinstance(callback_queue, AsyncDelayedQueue) else callback_queue
        return AsyncBatch(self.sync.batch(callback_queue=target, **options))

    async def fetch_batch(self, batch_id: str) -> AsyncBatch | None:
        if not (found := await asyncio.to_thread(self.sync.fetch_batch, batch_id)):
            return None
        await (batch := AsyncBatch(found)).status()
        return batch

    async def set_schedule(
        self, name: str, func: Any, *arguments: Any, **options: Unpack[ScheduleOptions]
    ) -> Schedule:
        return await asyncio.to_thread(self.sync.set_schedule, name, func, *arguments, **options)

    def prepare_schedule(
        self, name: str, func: Any, *arguments: Any, **options: Unpack[ScheduleOptions]
    ) -> PreparedSchedule:
        return self.sync.prepare_schedule(name, func, *arguments, **options)

    async def set_schedules(self, schedules: Iterable[PreparedSchedule]) -> None:
        await asyncio.to_thread(self.sync.set_schedules, schedules)

    async def get_schedule(self, name: str) -> Schedule | None:
        return await asyncio.to_thread(self.sync.get_schedule, name)

    async def list_schedules(self, prefix: str = "") -> AsyncIterator[Schedule]:
        pages = self.sync._pages_of_schedules(prefix)
        while (page := await asyncio.to_thread(next, pages, None)) is not None:
            for schedule in page:
                yield schedule

    async def delete_schedule(self, name: str) -> bool:
        return await asyncio.to_thread(self.sync.delete_schedule, name)

    async def suspend_schedule(self, name: str) -> None:
        await asyncio.to_thread(self.sync.suspend_schedule, name)

    async def resume_schedule(self, name: str) -> None:
        await asyncio.to_thread(self.sync.resume_schedule, name)

    async def run_schedule(self, name: str, *, ignore_suspend: bool = False) -> str:
        return await asyncio.to_thread(self.sync.run_schedule, name, ignore_suspend=ignore_suspend)

    def _can_gather(self, options: Mapping[str, Any]) -> bool:
        if options.get("pipeline") is not None:
            raise ValueError("AsyncDelayedQueue takes no pipeline: use its `sync` queue on a thread")
        self.sync._check_connection()
        return self.sync._can_gather(options)


async def _add(writes: Coalescer[_Making], make: Callable[[], Job]) -> Job:
    job: Job = await writes.ask((copy_context(), make))  # a tracer needs the caller's context
    return job


def _store(queue: DelayedQueue, makings: Sequence[_Making]) -> list[Job | Exception]:
    gathered = Gathering(queue.connection, queue.name)
    answers: list[Job | Exception] = []
    for caller, (context, make) in enumerate(makings):
        context.run(gathering.set, (gathered, caller))
        try:
            answers.append(context.run(make))
        except Exception as error:
            answers.append(error)
    gathered.store()
    return [gathered.errors.get(caller, answer) for caller, answer in enumerate(answers)]
