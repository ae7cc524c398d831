"""Enters lifespans in a test. Unlike a job process, it lets their errors through as they are."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, ExitStack
from contextvars import Context, ContextVar, copy_context
from typing import Any, TypeVar

from rq_delayed.api.state import yielded_by_lifespan
from rq_delayed.system.loading import blame, import_attribute
from rq_delayed.worker.lifespan import as_lifespan

T = TypeVar("T")

# Runs a coroutine on the jobs' event loop, from blocking code.
OnLoop = Callable[[Coroutine[Any, Any, Any]], Any]


class Lifespans:
    def __init__(self, given: object) -> None:
        """`given` is None, what `--lifespan` names, such a name, or a list of them."""
        self._lifespans = []
        for each in given if isinstance(given, list | tuple) else [] if given is None else [given]:
            name = each if isinstance(each, str) else getattr(each, "__name__", type(each).__name__)
            with blame("the lifespan", name):
                found = import_attribute(each) if isinstance(each, str) else each
                self._lifespans.append(as_lifespan(name, found))
        self._exits = ExitStack()
        self._variables: dict[ContextVar[Any], Any] = {}  # what they have set
        self.needs_event_loop = False

    def __bool__(self) -> bool:
        return bool(self._lifespans)

    def enter(self, on_loop: OnLoop) -> None:
        """Call `leave` even if this raises."""
        for lifespan in self._lifespans:
            manager, context = on_loop(lifespan.make_on_loop()), self._context()
            before = context.copy()
            if isinstance(manager, AbstractAsyncContextManager):
                holder = _Holder(manager)
                state = on_loop(holder.enter(context))
                self._exits.callback(lambda leave: on_loop(leave()), holder.leave)
                self.needs_event_loop = True
            else:
                state = context.run(manager.__enter__)
                self._exits.callback(context.run, manager.__exit__, None, None, None)
            for variable, value in context.items():
                if variable not in before or before[variable] is not value:
                    self._variables[variable] = value
            if state is not None:
                self._variables[yielded_by_lifespan] = state

    def leave(self) -> None:
        self._variables = {}
        self._exits.close()

    def within(self, call: Callable[[], T]) -> T:
        """Jobs see the lifespans' variables on top of the test's own, and the test sees none of them."""
        return self._context().run(call)

    def _context(self) -> Context:
        context = copy_context()
        for variable, value in self._variables.items():
            context.run(variable.set, value)
        return context


class _Holder:
    """One task enters and leaves it, as task groups require. A test's set-up and tear-down may be two."""

    def __init__(self, manager: AbstractAsyncContextManager[object]) -> None:
        self._manager, self._may_leave = manager, asyncio.Event()

    async def enter(self, context: Context) -> object:
        entered: asyncio.Future[object] = asyncio.Future()
        self._task: asyncio.Future[object] = asyncio.create_task(self._hold(entered), context=context)
        try:
            await asyncio.wait([entered, self._task], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._task.cancel()
            raise
        return entered.result() if entered.done() else self._task.result()

    async def leave(self) -> None:
        self._may_leave.set()
        await self._task

    async def _hold(self, entered: "asyncio.Future[object]") -> None:
        async with self._manager as state:
            entered.set_result(state)
            try:
                await self._may_leave.wait()
            except asyncio.CancelledError:  # by its own task group, which raises the cause as it is left
                return
