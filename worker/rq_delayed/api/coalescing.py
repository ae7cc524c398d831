"""Serves many tasks with one blocking call at a time, so that they share a thread and a round trip."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# The event loop hands out a batch's answers in one go.
LARGEST_BATCH = 250


class Coalescer(Generic[T]):
    """What is asked while a call is under way goes into the next. Nothing waits for a batch to fill."""

    def __init__(self, serve: Callable[[Sequence[T]], Sequence[object]]) -> None:
        """`serve` returns an answer for each request. One that is an exception is raised to its asker."""
        self._serve = serve
        self._waiting: dict[asyncio.AbstractEventLoop, list[tuple[T, asyncio.Future[Any]]]] = {}

    async def ask(self, request: T) -> Any:
        loop = asyncio.get_running_loop()
        if loop not in self._waiting:
            self._waiting[loop] = []
            loop.call_soon(self._serve_next, loop)
        future = loop.create_future()
        self._waiting[loop].append((request, future))
        if isinstance(answer := await future, BaseException):
            raise answer  # here, as a future refuses some exceptions
        return answer

    def _serve_next(self, loop: asyncio.AbstractEventLoop) -> None:
        """By callbacks: a task of ours could be cancelled by whoever cancels all, and strand the rest."""
        waiting = [each for each in self._waiting[loop] if not each[1].cancelled()]
        batch, self._waiting[loop] = waiting[:LARGEST_BATCH], waiting[LARGEST_BATCH:]
        if not batch:
            del self._waiting[loop]
            return

        def hand_out(served: "asyncio.Future[Sequence[object]]") -> None:
            error = (
                RuntimeError("the loop's executor was shut down")
                if served.cancelled()
                else served.exception()
            )
            for (_, future), answer in zip(
                batch, [error] * len(batch) if error else served.result(), strict=True
            ):
                if not future.cancelled():
                    future.set_result(answer)
            loop.call_soon(self._serve_next, loop)  # after the askers, which may ask again

        try:
            served = loop.run_in_executor(None, self._serve, [request for request, _ in batch])
        except RuntimeError as error:  # the executor is shut down, or has no thread
            served = loop.create_future()
            served.set_exception(error)
        served.add_done_callback(hand_out)
