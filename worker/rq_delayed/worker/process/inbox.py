"""How other threads reach the claim loop."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")

# The most that a batch is waited for: in all, and for each event that it is to have.
LINGER_SECONDS, LINGER_SECONDS_EACH = 0.01, 0.001


class Inbox(Generic[T]):
    def __init__(self) -> None:
        self._events: SimpleQueue[T] = SimpleQueue()
        self._wanted = 0
        self._enough = threading.Event()

    def put(self, event: T) -> None:
        self._events.put(event)
        if self._wanted and self._events.qsize() >= self._wanted:
            self._wanted = 0
            self._enough.set()

    def linger(self, count: int) -> None:
        """Waits a moment for this many events, without being woken for each.

        A turn costs as much as several short jobs. Taken for the first that ends, it would find few others.
        """
        if count > 1:
            self._enough.clear()
            self._wanted = count
            if self._events.qsize() < count:
                self._enough.wait(min(LINGER_SECONDS, count * LINGER_SECONDS_EACH))
            self._wanted = 0

    def take(self, timeout: float) -> Iterator[T]:
        """All the events that are there, once there is one."""
        with suppress(Empty):
            yield self._events.get(timeout=timeout)
            while True:
                yield self._events.get_nowait()
