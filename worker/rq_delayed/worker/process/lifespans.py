"""Enters the app's lifespans in a job process, and leaves them in the reverse order."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from contextvars import Context
from functools import partial

from rq_delayed.api.state import yielded_by_lifespan
from rq_delayed.errors import SetupError
from rq_delayed.worker.lifespan import Lifespan
from rq_delayed.worker.process.event_loop import EventLoop

log = logging.getLogger(__name__)


class Lifespans:
    def __init__(self, event_loop: EventLoop, variables: Context, on_early_end: Callable[[], None]) -> None:
        """What they set in `variables`, every job sees."""
        self._event_loop, self._variables, self._on_early_end = event_loop, variables, on_early_end
        self._exits: list[tuple[str, Callable[[], object]]] = []
        self.needs_event_loop = False  # to keep running, for their background tasks
        self.early_end = ""  # which one has ended by itself, and why

    def enter(self, lifespans: Sequence[Lifespan]) -> None:
        for lifespan in lifespans:
            try:
                state = self._enter(lifespan)
            except BaseException as error:
                log.error("--lifespan %s failed to start", lifespan.path, exc_info=error)
                raise SetupError(f"can't enter --lifespan {lifespan.path}: {_describe(error)}") from error
            if state is not None:
                self._variables.run(yielded_by_lifespan.set, state)

    def leave(self) -> None:
        while self._exits:
            path, leave = self._exits.pop()
            try:
                leave()
            except BaseException:
                log.exception("--lifespan %s failed to end", path)

    def _enter(self, lifespan: Lifespan) -> object:
        manager = self._event_loop.complete(lifespan.make_on_loop(), self._variables)
        if isinstance(manager, AbstractAsyncContextManager):
            return self._enter_async(lifespan.path, manager)
        state = self._variables.run(manager.__enter__)
        self._exits.append((lifespan.path, partial(self._variables.run, manager.__exit__, None, None, None)))
        return state

    def _enter_async(self, path: str, manager: AbstractAsyncContextManager[object]) -> object:
        """One task enters and leaves it, as task groups and cancel scopes require."""
        loop = self._event_loop.get()
        entered, may_leave, has_ended = loop.create_future(), asyncio.Event(), asyncio.Event()
        is_broken = False

        async def hold() -> None:
            nonlocal is_broken
            async with manager as state:
                entered.set_result(state)
                self._event_loop.wake()
                try:
                    await may_leave.wait()
                except asyncio.CancelledError:  # not passed on, or code after a bare `yield` would be skipped
                    is_broken = True
                    self._on_early_end()

        def note_end(holder: "asyncio.Task[None]") -> None:
            has_ended.set()
            self._event_loop.wake()
            if is_broken:
                error = None if holder.cancelled() else holder.exception()
                cause = _describe(error) if error else "its task was cancelled"
                self.early_end = f"--lifespan {path} has ended by itself: {cause}"
                log.error("%s. Its process is replaced", self.early_end, exc_info=error)

        def leave() -> None:
            may_leave.set()
            self._event_loop.run_until(has_ended.is_set)
            if not is_broken:
                holder.result()

        holder = loop.create_task(hold(), context=self._variables)
        holder.add_done_callback(note_end)
        self._event_loop.run_until(lambda: entered.done() or holder.done())
        if not entered.done():
            holder.result()
        self._exits.append((path, leave))
        self.needs_event_loop = True
        return entered.result()


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}"
