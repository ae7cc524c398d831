"""The time for which this operator leads, and so may write."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class NotLeading(TimeoutError):
    """The term was over, so the write was not sent."""


def clock() -> float:
    """Unlike time.monotonic, Linux's boot time also runs while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.monotonic()


class Term:
    """Once over, it stays over: another leader may since have changed what its decisions rest on."""

    def __init__(self, deadline: float = math.inf) -> None:
        self._deadline = deadline
        self._writes = 0
        self._quiet = asyncio.Event()
        self._quiet.set()

    @property
    def seconds_left(self) -> float:
        return max(0, self._deadline - clock())

    def extend(self, deadline: float) -> None:
        if self.seconds_left:
            self._deadline = deadline

    def end(self) -> None:
        self._deadline = -math.inf

    async def writes_done(self) -> None:
        await self._quiet.wait()

    @asynccontextmanager
    async def writing(self, limit: float) -> AsyncIterator[float]:
        """Surrounds one write, and breaks it off at the limit or the deadline. Gives its seconds."""
        seconds = min(limit, self.seconds_left)
        if not seconds:
            raise NotLeading("this operator no longer leads")
        self._writes += 1
        self._quiet.clear()
        try:
            async with asyncio.timeout(seconds):
                yield seconds
        finally:
            self._writes -= 1
            if not self._writes:
                self._quiet.set()
