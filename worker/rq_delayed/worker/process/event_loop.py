"""A job process's one event loop, which lasts as long as the process, whatever jobs do to it.

Clients bind themselves to the loop on which they are first used, so a loop for each job would break them.
"""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from typing import Any, TypeVar

T = TypeVar("T")

# Makes a coroutine that lets no exception out, and gives the variables to run it with.
Start = tuple[Callable[[], Coroutine[Any, Any, None]], Context]


class EventLoop:
    """It runs on the main thread, the only one on which a signal can break a coroutine's blocking call."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._loop: asyncio.AbstractEventLoop | None = None  # many processes never need one
        self._started: set[asyncio.Task[None]] = set()  # the loop holds them only weakly

    def get(self) -> asyncio.AbstractEventLoop:
        if not self._loop or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
            # asyncio's default has 32 threads at most, which would cap the jobs in `asyncio.to_thread`.
            self._loop.set_default_executor(ThreadPoolExecutor(self._slots + 32, "asyncio"))
        return self._loop

    def run_until(self, is_done: Callable[[], object]) -> None:
        """Whatever makes `is_done` true must call `wake`."""
        while not is_done():
            with suppress(SystemExit, KeyboardInterrupt):  # from a job's stray task
                self.get().run_forever()

    def wake(self, *_: object) -> None:
        """Safe on any thread."""
        self.get().call_soon_threadsafe(self.get().stop)

    def complete(self, coroutine: Coroutine[Any, Any, T], context: Context | None = None) -> T:
        task = self.get().create_task(coroutine, context=context)
        try:
            self.wait_for([task])
        finally:
            task.cancel()  # if a timeout has cut the wait short, it must not go on in the next job's time
        return task.result()

    def wait_for(self, tasks: Collection["asyncio.Future[Any]"]) -> None:
        for task in tasks:
            task.add_done_callback(self.wake)
        self.run_until(lambda: all(task.done() for task in tasks))

    def start_soon(self, starts: list[Start]) -> None:
        """From any thread, while the loop runs."""
        self.get().call_soon_threadsafe(self._start, starts)

    def cancel_tasks(self, seconds: float) -> list[str]:
        """Gives them this long for their `finally`. Returns the names of their functions."""
        if not self._loop or self._loop.is_closed():
            return []
        tasks = [task for task in asyncio.all_tasks(self._loop) if not task.cancelling()]
        for task in tasks:
            task.cancel()
        if tasks:
            self.wait_for([self._loop.create_task(asyncio.wait(tasks, timeout=seconds))])
        return [getattr(task.get_coro(), "__qualname__", task.get_name()) for task in tasks]

    def close_generators(self) -> None:
        if self._loop and not self._loop.is_closed():
            self.complete(self._loop.shutdown_asyncgens())

    def _start(self, starts: list[Start]) -> None:
        loop = self.get()
        tasks = [loop.create_task(self._run(make), context=context) for make, context in starts]
        self._started.update(tasks)
        loop.call_soon(self._restart_cancelled, tasks, starts)

    async def _run(self, make: Callable[[], Coroutine[Any, Any, None]]) -> None:
        task = asyncio.current_task(self._loop)
        try:
            await make()
        finally:
            self._started.discard(task)

    def _restart_cancelled(self, tasks: list["asyncio.Task[None]"], starts: list[Start]) -> None:
        """The app may cancel every task. One that had not begun would end without running a line."""
        cancelled = {
            task: start
            for task, start in zip(tasks, starts, strict=True)
            if task in self._started and task.cancelled()
        }
        if cancelled:
            self._started.difference_update(cancelled)
            self._start(list(cancelled.values()))
