"""Serves many tasks with one blocking call at a time, so that they share a round trip."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from functools import partial
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# The event loop hands out a batch's answers in one go.
LARGEST_BATCH = 250
_DROPPED = "the call to Redis was cancelled, as when the loop or its executor is shut down"

# Has a blocking function run without blocking the loop.
Caller = Callable[[Callable[[], Any]], Awaitable[Any]]


class Coalescer(Generic[T]):
    """What is asked while a call is under way goes into the next. Nothing waits for a batch to fill."""

    def __init__(
        self, call: Caller, serve: Callable[[Sequence[T]], Sequence[object]], *, first_goes_alone: bool
    ) -> None:
        """`serve` returns an answer for each request. One that is an exception is raised to its asker.

        `first_goes_alone` spares a lone asker three turns of the loop. It needs a `call` that ends when
        it is cancelled, or later requests could overtake it.
        """
        self._call, self._serve, self._first_goes_alone = call, serve, first_goes_alone
        self._waiting: dict[asyncio.AbstractEventLoop, list[tuple[T, asyncio.Future[Any]]]] = {}
        self._serving: set[asyncio.Future[Any]] = set()  # a loop holds its tasks only weakly

    async def ask(self, request: T) -> Any:
        loop = asyncio.get_running_loop()
        is_first = loop not in self._waiting
        waiting = self._waiting.setdefault(loop, [])
        if is_first and self._first_goes_alone:
            try:
                [answer] = await self._call(partial(self._serve, [request]))
            finally:
                self._serve_next(loop)
        else:
            if is_first:
                loop.call_soon(self._serve_next, loop)
            waiting.append((request, future := loop.create_future()))
            answer = await future
        if isinstance(answer, BaseException):
            raise answer  # here, as a future refuses some exceptions
        return answer

    def _serve_next(self, loop: asyncio.AbstractEventLoop) -> None:
        """By callbacks: one task for all batches could be cancelled, and strand the askers that wait."""
        waiting = [each for each in self._waiting[loop] if not each[1].cancelled()]
        batch, self._waiting[loop] = waiting[:LARGEST_BATCH], waiting[LARGEST_BATCH:]
        if not batch:
            del self._waiting[loop]
            return

        def hand_out(served: "asyncio.Future[Sequence[object]]") -> None:
            self._serving.discard(served)
            error = RuntimeError(_DROPPED) if served.cancelled() else served.exception()
            for (_, future), answer in zip(
                batch, [error] * len(batch) if error else served.result(), strict=True
            ):
                if not future.cancelled():
                    future.set_result(answer)
            loop.call_soon(self._serve_next, loop)  # after the askers, which may ask again

        served: asyncio.Future[Any]
        try:
            call = self._call(partial(self._serve, [request for request, _ in batch]))
            served = Context().run(asyncio.ensure_future, call)  # it belongs to none of the askers
        except RuntimeError as error:  # the executor is shut down, or has no thread
            served = loop.create_future()
            served.set_exception(error)
        self._serving.add(served)
        served.add_done_callback(hand_out)
