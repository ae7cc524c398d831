"""The Python API for producers that run on an event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextvars import Context, copy_context
from copy import copy
from datetime import datetime, timedelta
from functools import partial
from typing import Any, ParamSpec, Self, TypeVar, Unpack

import redis.asyncio
from redis import Redis
from rq.job import Job
from rq.queue import EnqueueData

from rq_delayed.api.async_batches import AsyncBatch
from rq_delayed.api.coalescing import Caller, Coalescer
from rq_delayed.api.schedule_options import PreparedSchedule, ScheduleOptions
from rq_delayed.api.schedules import Schedule
from rq_delayed.api.transactions import database_of
from rq_delayed.api.transactions.steps import Database
from rq_delayed.client import DelayedQueue, Label, as_timeout, id_of
from rq_delayed.connection.bridge import BridgedRedis, give_way
from rq_delayed.model.notes import Progress
from rq_delayed.rq_adapter.queue import check_due, due_after
from rq_delayed.rq_adapter.results import look_at, pauses
from rq_delayed.store.jobs.gathering import Gathering, gathering

P = ParamSpec("P")
T = TypeVar("T")

_Making = tuple[Context, Callable[[], Any]]


class AsyncDelayedQueue:
    """A `DelayedQueue` for asyncio, whose calls are awaited.

    Make one for each queue, and share it. Jobs that several tasks add at the same time are stored in one
    round trip. Its methods take no `pipeline`.
    """

    prepare_data = staticmethod(DelayedQueue.prepare_data)

    def __init__(
        self, name: str = "default", connection: Redis | redis.asyncio.Redis | None = None, **options: Any
    ) -> None:
        """It takes the arguments of `DelayedQueue`. With a `redis.asyncio` client it works on the event loop,
        and with a plain one on the loop's threads.
        """
        self._call: Caller = _on_a_thread
        if isinstance(connection, redis.asyncio.Redis) and not hasattr(connection, "command_stack"):
            connection = BridgedRedis.of(connection)
            self._call = connection.call
        self.sync = DelayedQueue(name, connection=connection, **options)
        """The `DelayedQueue` underneath. Await its methods through `call`."""
        self._database: Database | None = None
        if is_bridged := self._call is not _on_a_thread:
            if not self.sync.is_async:
                raise ValueError(
                    "is_async=False would run jobs on the event loop: give it a plain redis.Redis"
                )
            self.sync._call, self.sync._give_way = self._call, give_way
        store = partial(_store, self.sync)
        self._writes = Coalescer(self._call, store, first_goes_alone=is_bridged)
        # One by one, so that the last call counts, and apart, so that other jobs don't wait for them.
        self._debounces = Coalescer(self._call, store, first_goes_alone=is_bridged)
        self._looks = Coalescer(self._call, partial(look_at, self.sync.connection), first_goes_alone=False)

    @property
    def name(self) -> str:
        """The queue's name."""
        return self.sync.name

    def with_key(self, key: Label) -> Self:
        keyed = copy(self)
        keyed.sync = self.sync.with_key(key)
        return keyed

    def after_commit(self, session: Any = None, *, using: str | None = None) -> Self:
        """Works like `DelayedQueue.after_commit`. An `AsyncSession`'s commit returns once the jobs are
        stored.
        """
        held = copy(self)
        held._database = database_of(session, using)
        held._database.check_awaits()
        held.sync = self.sync.after_commit(session, using=using)
        return held

    async def call(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Awaits a method that would block on Redis, as in `await queue.call(job.get_status)`.

        Use it for the methods of RQ's jobs, and for those of `sync`.
        """
        answer: T = await self._call(partial(copy_context().run, function, *args, **kwargs))
        return answer

    async def enqueue(self, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        if not self._can_gather(queue := await self._now(), kwargs):
            return await self.call(queue.enqueue, f, *args, **kwargs)
        return await _add(self._writes, partial(queue._enqueue_gathered, f, args, kwargs))

    async def enqueue_at(self, when: datetime, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        check_due(when)
        queue = await self._now()
        make = partial(queue.enqueue_at, when, f, *args, **kwargs)
        return await (_add(self._writes, make) if self._can_gather(queue, kwargs) else self.call(make))

    async def enqueue_in(self, delay: timedelta, f: Any, /, *args: Any, **kwargs: Any) -> Job:
        return await self.enqueue_at(due_after(delay), f, *args, **kwargs)

    async def enqueue_many(self, datas: Iterable[EnqueueData]) -> list[Job]:
        return await self.call((await self._now()).enqueue_many, datas)

    async def enqueue_many_at(self, entries: Iterable[tuple[datetime | timedelta, EnqueueData]]) -> list[Job]:
        return await self.call((await self._now()).enqueue_many_at, entries)

    async def debounce(
        self, name: Label, delay: timedelta | float, f: Any, /, *args: Any, **kwargs: Any
    ) -> Job | Any:
        debounce = partial((await self._now()).debounce, name, delay, f, *args, **kwargs)
        return await _add(self._debounces, debounce)

    async def cancel_debounce(self, name: Label) -> bool | Any:
        return await _add(self._debounces, partial((await self._now()).cancel_debounce, name))

    async def reschedule(self, job: Job | str, when: datetime | timedelta) -> datetime:
        return await self.call((await self._now()).reschedule, job, when)

    async def cancel(self, job: Job | str) -> None:
        await self.call((await self._now()).cancel, job)

    async def pause(self, duration: timedelta | float | None = None) -> None:
        await self.call((await self._now()).pause, duration)

    async def resume(self) -> bool | Any:
        return await self.call((await self._now()).resume)

    async def limit(self, **limits: Any) -> None:
        await self.call((await self._now()).limit, **limits)

    async def clear_limits(self, key: Label | None = None) -> None:
        await self.call((await self._now()).clear_limits, key)

    async def fetch_job(self, job_id: str) -> Job | None:
        return await self.call(self.sync.fetch_job, job_id)

    async def result(self, job: Job | str, timeout: timedelta | float | None = None) -> Any:
        """Works like `DelayedQueue.result`. A task that waits holds no thread and no connection."""
        between = pauses(id_of(job), as_timeout(timeout))
        while (ending := await self._looks.ask(self.sync._awaited(job))) is None:
            await asyncio.sleep(next(between))
        return ending.value

    async def progress(self, job: Job | str) -> Progress | None:
        return await self.call(self.sync.progress, job)

    def batch(self, *, callback_queue: "AsyncDelayedQueue | str | None" = None, **options: Any) -> AsyncBatch:
        """Works like `DelayedQueue.batch`, but returns an `AsyncBatch` for an `async with` block."""
        target = callback_queue.sync if isinstance(callback_queue, AsyncDelayedQueue) else callback_queue
        return AsyncBatch(self.sync.batch(callback_queue=target, **options), self)

    async def fetch_batch(self, batch_id: str) -> AsyncBatch | None:
        if not (found := await self.call(self.sync.fetch_batch, batch_id)):
            return None
        await (batch := AsyncBatch(found, self)).status()
        return batch

    async def set_schedule(
        self, name: str, func: Any, *arguments: Any, **options: Unpack[ScheduleOptions]
    ) -> Schedule | Any:
        return await self.call((await self._now()).set_schedule, name, func, *arguments, **options)

    def prepare_schedule(
        self, name: str, func: Any, *arguments: Any, **options: Unpack[ScheduleOptions]
    ) -> PreparedSchedule:
        return self.sync.prepare_schedule(name, func, *arguments, **options)

    async def set_schedules(self, schedules: Iterable[PreparedSchedule]) -> None:
        await self.call((await self._now()).set_schedules, schedules)

    async def get_schedule(self, name: str) -> Schedule | None:
        return await self.call(self.sync.get_schedule, name)

    async def list_schedules(self, prefix: str = "") -> AsyncIterator[Schedule]:
        """Works like `DelayedQueue.list_schedules`, in an `async for` loop."""
        pages = self.sync._pages_of_schedules(prefix)
        while (page := await self.call(lambda: next(pages, None))) is not None:
            for schedule in page:
                yield schedule

    async def delete_schedule(self, name: str) -> bool | Any:
        return await self.call((await self._now()).delete_schedule, name)

    async def suspend_schedule(self, name: str) -> None:
        await self.call((await self._now()).suspend_schedule, name)

    async def resume_schedule(self, name: str) -> None:
        await self.call((await self._now()).resume_schedule, name)

    async def run_schedule(self, name: str, *, ignore_suspend: bool = False) -> str | Any:
        return await self.call((await self._now()).run_schedule, name, ignore_suspend=ignore_suspend)

    async def _now(self) -> DelayedQueue:
        """`sync`, bound to the transaction that this task has open, which another thread can't look up."""
        if self._database is None:
            return self.sync
        return self.sync._with(_transactions=await self._database.seen_from_loop(), _call=self._call)

    @staticmethod
    def _can_gather(queue: DelayedQueue, options: Mapping[str, Any]) -> bool:
        if options.get("pipeline") is not None:
            raise ValueError("AsyncDelayedQueue takes no pipeline: use its `sync` queue, through `call`")
        queue._check_connection()
        return queue._transactions is None and queue._can_gather(options)


def _on_a_thread(function: Callable[[], T]) -> "asyncio.Future[T]":
    return asyncio.get_running_loop().run_in_executor(None, function)


async def _add(writes: Coalescer[_Making], make: Callable[[], T]) -> T:
    answer: T = await writes.ask((copy_context(), make))  # a tracer needs the caller's context
    return answer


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
