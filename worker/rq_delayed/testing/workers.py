"""The two workers that tests use: one that blocks, and one to await."""

import asyncio
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self, TypeVar

from redis import Redis
from rq import Queue, Worker
from rq.job import Job
from rq.serializers import Serializer
from rq.worker import BaseWorker

from rq_delayed.api.async_queue import AsyncDelayedQueue
from rq_delayed.connection.bridge import BridgedRedis
from rq_delayed.errors import SetupError
from rq_delayed.model import keys
from rq_delayed.model.outcomes import FOREVER
from rq_delayed.model.text import text
from rq_delayed.rq_adapter import held_jobs
from rq_delayed.store import scripts
from rq_delayed.system.loading import load_serializer
from rq_delayed.testing.clock import Clock, MovableClock
from rq_delayed.testing.commits import commit_hooks_run
from rq_delayed.testing.database import open_session
from rq_delayed.testing.lifespans import Lifespans
from rq_delayed.testing.loops import OwnLoop, RunningLoop
from rq_delayed.testing.runs import Run
from rq_delayed.testing.simulation import Simulation
from rq_delayed.testing.slot import AppParts, open_slot
from rq_delayed.testing.timeline import Schedules, Timeline, read_schedules
from rq_delayed.worker.app import JobContext
from rq_delayed.worker.patches.clocks import loops_in_real_time
from rq_delayed.worker.process.functions import Complete

T = TypeVar("T")

_UNITS = ("weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds")


class _Base:
    __test__ = False  # or pytest would collect it

    def __init__(
        self,
        *queues: Queue | AsyncDelayedQueue | str,
        connection: Redis | None = None,
        schedules: Schedules = (),
        start: datetime | None = None,
        clock: MovableClock | None = None,
        raise_failures: bool = False,
        max_runs: int = 1000,
        lifespan: object = None,
        job_context: JobContext | None = None,
        exception_handlers: Sequence[Callable[..., Any]] = (),
        serializer: Serializer | str | None = None,
        worker_class: type[BaseWorker] = Worker,
        job_class: type[Job] | None = None,
        queue_class: type[Queue] | None = None,
        results_ttl: int = FOREVER,
        drain_after: int | None = None,
    ) -> None:
        """Takes the queues first, in order of priority, as `Queue` objects or names.

        The first `Queue` gives the connection, the serializer and the job class. Options that are not
        listed here are as the worker's flags, but take the objects themselves.

        - `connection` is a `redis.Redis`, for queues that are only named.
        - `schedules` is a list of schedules, or the path of a file of them, such as your manifest.
        - `start` is the time at which the test begins.
        - `clock` is what freezegun's `freeze_time` yields. Python's clock then moves with the test's.
        - `raise_failures` has `run` and `advance` raise the exception of a job that has no retry left.
        - `max_runs` limits the runs of one call, which then raises `TooManyRunsError`.
        - `lifespan` is what `--lifespan` names, that name, or a list. It is open for the whole block.
        - `results_ttl` is for jobs that set no `result_ttl`. By default their results never expire.
        - `drain_after` has each run meet a shutdown after this many checkpoints.
        """
        given = [queue.sync if isinstance(queue, AsyncDelayedQueue) else queue for queue in queues]
        if not all(isinstance(queue, Queue | str) for queue in given):
            raise TypeError("give each queue as an argument of its own: an rq.Queue, or a name")
        if drain_after is not None and (type(drain_after) is not int or drain_after < 0):
            raise ValueError(f"drain_after is a number of checkpoints, 0 or more, and not {drain_after!r}")
        self._schedules = read_schedules(schedules)
        objects = [queue for queue in given if isinstance(queue, Queue)]
        if at_once := [queue.name for queue in objects if not queue.is_async]:
            raise SetupError(f"the queue {at_once[0]!r} runs its jobs by itself: take is_async=False off it")
        if objects:
            connection, serializer = connection or objects[0].connection, serializer or objects[0].serializer
            job_class = job_class or (None if objects[0].job_class is Job else objects[0].job_class)
        if connection is None:
            raise TypeError("give an rq.Queue, or connection=")
        if isinstance(connection, BridgedRedis):
            raise TypeError(
                "a worker can't use the queue's redis.asyncio client: give connection= a plain one"
            )
        self._connection = connection
        self._parts = AppParts(
            queues=[queue if isinstance(queue, str) else queue.name for queue in queues] or ["default"],
            serializer=load_serializer(serializer or self._schedules.serializer),
            worker_class=worker_class,
            job_class=job_class,
            queue_class=queue_class,
            job_contexts=[
                *([commit_hooks_run] if "django.db" in sys.modules else []),
                *filter(None, [job_context]),
            ],
            exception_handlers=exception_handlers,
            results_ttl=results_ttl,
            drain_after=drain_after,
        )
        self._make_clock = partial(Clock, start, clock)
        self._clock = self._make_clock()
        self._simulate = partial(Simulation, max_runs=max_runs, raise_failures=raise_failures)
        self._lifespans = Lifespans(lifespan)
        self._entered: Simulation | None = None
        self.runs: list[Run] = []
        """Every run so far, in order."""

    @property
    def now(self) -> datetime:
        """The test's time, in UTC."""
        return self._clock.now()

    def result(self, job: Job | str) -> Any:
        """Returns what the job's latest run returned, or raises what it raised.

        If the job has not run, a `LookupError` says why.
        """
        if not isinstance(job, Job | str):
            raise TypeError(
                f"result takes a job or its id, and not {job!r}. In a transaction, django-rq's enqueue "
                "returns None: put captureOnCommitCallbacks(execute=True) around it, and look in `runs`"
            )
        job_id = job if isinstance(job, str) else job.id
        run = next((run for run in reversed(self.runs) if run.job_id == job_id), None)
        if run is None:
            raise LookupError(f"job {job_id!r} has not run: {self._whereabouts(job_id)}")
        if run.exception is not None:
            raise run.exception
        return run.result

    def _whereabouts(self, job_id: str) -> str:
        found: Any = self._connection.hmget(keys.job(job_id), ["status", "origin"])
        status, queue = (text(value) if isinstance(value, bytes) else value for value in found)
        if not status and held_jobs.step_of(job_id):
            return (
                "it waits for a commit. In a TestCase, add it inside captureOnCommitCallbacks(execute=True)"
            )
        if not status:
            return "it doesn't exist, or has expired"
        if queue not in self._parts.queues:
            return f"it is on the queue {queue!r}, which this worker doesn't serve"
        due: Any = self._connection.zscore(keys.scheduled(queue), job_id)
        return f"it is due in {due - self.now.timestamp():,.0f} s" if due else f"it is {status}"

    @property
    def _simulation(self) -> Simulation:
        if self._entered is None:
            keyword = "async with" if isinstance(self, AsyncTestWorker) else "with"
            raise RuntimeError(f"use it inside `{keyword} {type(self).__name__}(...) as worker`")
        return self._entered

    @contextmanager
    def _open(self, complete: Complete) -> Iterator[None]:
        if scripts.test_clock:
            raise SetupError(
                "another test worker is in use: leave its block first, or give one all the queues"
            )
        clock, parts = self._make_clock(), self._parts
        with (
            open_session(self._connection) as session,
            clock.in_force(),
            open_slot(session, parts, complete, self.runs) as slot,
        ):
            timeline = Timeline(session, parts.queues, clock, self._schedules, parts.serializer)
            self._clock, self._entered = clock, self._simulate(slot, timeline, clock)
            try:
                yield
            finally:
                self._entered = None
                timeline.sign_off()

    async def _off_loop(self, loop: RunningLoop, call: Callable[[], T]) -> T:
        escapes = self._simulation.slot.escapes
        try:
            return await loop.off_loop(partial(self._lifespans.within, call), on_cancel=escapes.defer)
        finally:
            escapes.take()  # a cancellation that came after the last job


def _target(to: timedelta | datetime | None, units: dict[str, float]) -> timedelta | datetime:
    if unknown := [unit for unit in units if unit not in _UNITS]:
        raise TypeError(f"{unknown[0]} is no unit of time here: give a datetime, or {', '.join(_UNITS)}")
    if to is None and units:
        return timedelta(**units)
    if units or not isinstance(to, timedelta | datetime):
        raise TypeError("advance takes a timedelta, a datetime, or units such as seconds=30 and hours=1")
    return to


class TestWorker(_Base):
    """Runs jobs inside a test, through the same code as `rq-delayed worker --with-timer`.

    Use it in a `with` block. It needs a real Redis, and a database that only the tests use.
    """

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(loops_in_real_time())
            loop = self._loop = OwnLoop()
            stack.callback(loop.close)
            stack.enter_context(self._open(loop.complete))
            stack.callback(self._lifespans.leave)
            self._lifespans.enter(loop.drive)
            if self._lifespans.needs_event_loop:
                loop.keep_running()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self) -> list[Run]:
        """Runs every job that is ready or due, and those that follow from them. Returns these runs."""
        return self._call(self._simulation.run)

    def advance(self, to: timedelta | datetime | None = None, /, **units: float) -> list[Run]:
        """Moves time forward, stopping at each due time to run its jobs, and returns these runs.

        It takes a `timedelta`, a `datetime`, or the units of a `timedelta`, as in `advance(hours=1)`.
        """
        return self._call(partial(self._simulation.advance, _target(to, units)))

    def _call(self, call: Callable[[], list[Run]]) -> list[Run]:
        if running := self._loop.running:
            return self._loop.drive(self._off_loop(running, call))
        return self._lifespans.within(call)


class AsyncTestWorker(_Base):
    """A `TestWorker` for an `async with` block, whose coroutine jobs run on the test's event loop.

    Plain functions run in a thread.
    """

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            stack.enter_context(loops_in_real_time())
            loop = self._loop = RunningLoop(asyncio.get_running_loop())
            stack.callback(loop.close)
            stack.enter_context(self._open(loop.complete))
            if self._lifespans:
                stack.push_async_callback(self._off_loop, loop, self._lifespans.leave)
                await self._off_loop(loop, partial(self._lifespans.enter, loop.complete))
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def run(self) -> list[Run]:
        return await self._call(self._simulation.run)

    async def advance(self, to: timedelta | datetime | None = None, /, **units: float) -> list[Run]:
        return await self._call(partial(self._simulation.advance, _target(to, units)))

    async def _call(self, call: Callable[[], list[Run]]) -> list[Run]:
        return await self._off_loop(self._loop, call)
