"""Lets blocking code, RQ's and ours, use a `redis.asyncio` client, so that each operation is written once.

The code runs in a greenlet on the event loop's own thread. Where it would wait for Redis, it hands the
awaitable to the task that started it, and goes on with the answer.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import redis.asyncio
from greenlet import getcurrent, greenlet
from redis import Redis
from redis.client import Pipeline

T = TypeVar("T")

# A call holds up to two connections, and redis-py's pool raises an error once it has none left.
MOST_AT_ONCE = 16
_TURN_SECONDS = 0.01


class _Call(greenlet):
    """Runs one function after another, since starting a greenlet takes longer than making a job."""

    is_busy = False
    resumed_at = 0.0

    def __init__(self) -> None:
        super().__init__(self._serve)
        self.switch()

    @staticmethod
    def _serve() -> None:
        current: Any = getcurrent  # an idle one holds nothing, not even itself, or it could not be freed
        answer = [None]
        while True:
            answer.append(current().parent.switch(answer.pop())())
            current().is_busy = False


class _Loop:
    """What one event loop has of a client."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None, most: int) -> None:
        self.loop, self.turns = loop, asyncio.Semaphore(most)
        self.idle: list[_Call] = []


class BridgedRedis(Redis):
    """Works only inside `call`."""

    def __init__(self, client: redis.asyncio.Redis) -> None:
        self.client: Any = client
        self.connection_pool = client.connection_pool  # type: ignore[assignment]  # for its settings alone
        self._on = _Loop(None, 0)

    @classmethod
    def of(cls, client: redis.asyncio.Redis) -> "BridgedRedis":
        """All queues of one client share one, and so its limit."""
        bridge: BridgedRedis = vars(client).setdefault("_rq_delayed_bridge", cls(client))
        return bridge

    async def call(self, function: Callable[[], T]) -> T:
        if self._on.loop is not (loop := asyncio.get_running_loop()):
            self._drop_dead_connections()
            self._on = _Loop(loop, min(MOST_AT_ONCE, self.connection_pool.max_connections // 2 or 1))
        on = self._on
        async with on.turns:
            call = on.idle.pop() if on.idle else _Call()
            call.parent = getcurrent()  # which is another library's, if that runs the loop in a greenlet
            call.is_busy, call.resumed_at = True, time.monotonic()
            step = call.switch(function)
            while call.is_busy:
                try:
                    answer = await step
                except BaseException as error:
                    step = call.throw(error)
                else:
                    call.resumed_at = time.monotonic()
                    step = call.switch(answer)
            on.idle.append(call)
            return step  # type: ignore[no-any-return]

    def _drop_dead_connections(self) -> None:
        """On one of a loop that has closed, as between two tests, a job would be sent, and its reply lost."""
        pool = self.client.connection_pool
        if self._on.loop and self._on.loop.is_closed() and not getattr(pool, "_in_use_connections", True):
            pool.reset()

    def execute_command(self, *args: Any, **options: Any) -> Any:
        return _wait(self.client.execute_command, *args, **options)

    def pipeline(self, transaction: bool = True, shard_hint: Any = None) -> Any:
        return _BridgedPipeline(self.client.pipeline(transaction, shard_hint))

    def close(self) -> None:
        """The client is the app's to close."""


class _BridgedPipeline(Pipeline):
    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pipeline, name)

    def execute_command(self, *args: Any, **options: Any) -> Any:
        if (self.watching or args[0] == "WATCH") and not self.explicit_transaction:
            return _wait(self._pipeline.execute_command, *args, **options)
        self._pipeline.execute_command(*args, **options)
        return self

    def multi(self) -> None:
        self._pipeline.multi()

    def execute(self, raise_on_error: bool = True) -> Any:
        return _wait(self._pipeline.execute, raise_on_error)

    def reset(self) -> Any:
        if self.connection or self.command_stack or self.explicit_transaction:
            _wait(self._pipeline.reset)

    def __del__(self) -> None:
        """The garbage collector can't wait for Redis."""


def give_way() -> None:
    """Lets the loop's other tasks run, if they have waited a while for the work inside `call`."""
    if isinstance(call := getcurrent(), _Call) and time.monotonic() > call.resumed_at + _TURN_SECONDS:
        _wait(asyncio.sleep, 0)


def _wait(start: Callable[..., Awaitable[T]], /, *args: Any, **options: Any) -> T:
    if not isinstance(call := getcurrent(), _Call):
        raise RuntimeError(
            "this job or queue is on a redis.asyncio client, so its methods must be awaited through "
            "AsyncDelayedQueue.call, as in `await queue.call(job.get_status)`"
        )
    assert call.parent is not None
    return call.parent.switch(start(*args, **options))  # type: ignore[no-any-return]
