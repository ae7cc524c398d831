"""How other threads reach the claim loop."""

import queue  # gevent replaces what is in it
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")

# A batch is waited for while it grows, but no longer than this.
LINGER_SECONDS = 0.05
# It has stopped growing after a pause of this long for each event that it is to have.
PAUSE_SECONDS_EACH, LONGEST_PAUSE_SECONDS = 0.001, 0.005


class Inbox(Generic[T]):
    def __init__(self) -> None:
        self._events: queue.SimpleQueue[T] = queue.SimpleQueue()
        self._wanted = 0
        self._enough = threading.Event()

    def put(self, event: T) -> None:
        self._events.put(event)
        if self._wanted and self._events.qsize() >= self._wanted:
            self._wanted = 0
            self._enough.set()

    def linger(self, count: int, seconds: float = LINGER_SECONDS) -> None:
        """Waits a moment for this many events, without being woken for each.

        A round trip costs as much as several short jobs. Made for the first to end, it would carry few more.
        """
        if count < 2:
            return
        self._enough.clear()
        self._wanted, seen, until = count, -1, time.monotonic() + seconds
        while seen < self._events.qsize() < count and (left := until - time.monotonic()) > 0:
            seen = self._events.qsize()
            self._enough.wait(min(left, LONGEST_PAUSE_SECONDS, count * PAUSE_SECONDS_EACH))
        self._wanted = 0

    def take(self, timeout: float) -> Iterator[T]:
        """All the events that are there, once there is one."""
        with suppress(queue.Empty):
            yield self._events.get(timeout=timeout)
            while True:
                yield self._events.get_nowait()
