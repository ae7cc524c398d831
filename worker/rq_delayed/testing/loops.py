"""Where a test's coroutine jobs run, and how the worker's blocking code waits for them.

Django's test transaction belongs to one thread. Its async queries go back to that thread only if asgiref has
made each crossing between blocking and async code.
"""

import asyncio
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from importlib import import_module
from typing import Any, TypeVar

T = TypeVar("T")


def _djangos_bridge() -> Any:
    registry = getattr(sys.modules.get("django.apps"), "apps", None)
    return import_module("asgiref.sync") if registry and registry.ready else None


class _Loop:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._helper = ThreadPoolExecutor(1, "rq-delayed-test")  # its thread starts only if it is needed
        self._task: asyncio.Task[Any] | None = None

    async def _tracked(self, coroutine: Coroutine[Any, Any, T]) -> T:
        self._task = asyncio.current_task()
        return await coroutine

    def _cancel_job(self) -> None:
        if (task := self._task) and not task.done():
            task.get_loop().call_soon_threadsafe(task.cancel)


class OwnLoop(_Loop):
    """For a blocking test: one loop for all its jobs, as in a job process. It runs only while one does."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)  # so it is not the thread's own
        super().__init__(self._runner.get_loop())
        self.running: RunningLoop | None = None

    def keep_running(self) -> None:
        """For an async lifespan: its tasks go on during plain jobs too, which therefore need a thread."""
        self.running = RunningLoop(self._loop)

    def complete(self, coroutine: Coroutine[Any, Any, T]) -> T:
        if self.running:
            return self.running.complete(coroutine)
        return self.drive(coroutine, _djangos_bridge())

    def drive(self, coroutine: Coroutine[Any, Any, T], bridge: Any = None) -> T:
        try:
            if bridge and not asyncio._get_running_loop():
                result: T = bridge.async_to_sync(self._tracked)(coroutine)  # on a new loop each time
                return result
            return self._run(lambda: self._loop.run_until_complete(self._tracked(coroutine)))
        except BaseException:  # Ctrl-C or the test's timeout, while the job was waiting
            self._cancel_job()
            if (task := self._task) and task.get_loop() is self._loop:
                self._run(lambda: self._loop.run_until_complete(asyncio.wait([task])))
            raise

    def close(self) -> None:
        if self.running:
            self.running.close()
        with self._helper:
            self._run(self._runner.close)

    def _run(self, block: Callable[[], T]) -> T:
        """On the test's thread, unless that has a running loop."""
        if asyncio._get_running_loop():
            return self._helper.submit(copy_context().run, block).result()
        return block()


class RunningLoop(_Loop):
    """For an async test: coroutines get its loop, and blocking code gets a thread, as in a job process."""

    def complete(self, coroutine: Coroutine[Any, Any, T]) -> T:
        if bridge := _djangos_bridge():
            result: T = bridge.async_to_sync(self._tracked)(coroutine)
            return result
        return asyncio.run_coroutine_threadsafe(self._tracked(coroutine), self._loop).result()

    async def off_loop(self, block: Callable[[], T], on_cancel: Callable[[BaseException], None]) -> T:
        def ending() -> tuple[Any, BaseException | None]:
            try:
                return block(), None
            except BaseException as error:  # a task that raised KeyboardInterrupt would stop the loop
                return None, error

        if bridge := _djangos_bridge():
            future = asyncio.ensure_future(bridge.sync_to_async(ending)())
        else:
            future = self._loop.run_in_executor(self._helper, copy_context().run, ending)
        try:
            value, error = await asyncio.shield(future)
        except asyncio.CancelledError as cancellation:
            on_cancel(cancellation)
            self._cancel_job()
            await asyncio.wait([future])
            raise
        if error is not None:
            raise error
        result: T = value
        return result

    def close(self) -> None:
        self._helper.shutdown()
