"""Blocking waits that take no job, each on a thread of its own."""

import threading
from collections.abc import Callable, Sequence

from redis import RedisError

from rq_delayed.store import keys
from rq_delayed.store.leases import Lease
from rq_delayed.store.session import Session
from rq_delayed.threads import start_vital_thread

BLOCK_SECONDS = 1
WATCH_SECONDS = 3  # as in lib/lease.lua


class Listener:
    """Each `arm` makes it run `wait` once more, and call `wake` if that returns something true."""

    def __init__(self, session: Session, wait: Callable[[], object], wake: Callable[[], None]) -> None:
        self._session, self._wait, self._wake = session, wait, wake
        self._armed = threading.Event()
        self._thread: threading.Thread | None = None

    def arm(self) -> None:
        self._armed.set()
        self._thread = self._thread or start_vital_thread("listener", self._listen)

    def _listen(self) -> None:
        while self._armed.wait():
            self._armed.clear()
            try:
                woken = self._wait()
            except RedisError as error:
                self._session.back_off(error)
                woken = True
            if woken:
                self._wake()


def queue_listener(session: Session, queue: str, wake: Callable[[], None]) -> Listener:
    """Stock producers ring no bell. Moving a list's head onto itself waits for a job and leaves it there."""
    key = keys.queue(queue)
    return Listener(session, lambda: session.redis.blmove(key, key, 2 * BLOCK_SECONDS, "LEFT", "LEFT"), wake)


def bell_listener(lease: Lease, wake: Callable[[], None], take_over: Callable[[], None]) -> Listener:
    """Waits in line, and calls `take_over` once this process is the watcher.

    It calls `wake` if no bell has rung, in case the watcher has died.
    """
    redis, line = lease.session.redis, lease.terms.line

    def wait() -> bool:
        rung = redis.blpop([keys.bell(line)], BLOCK_SECONDS)
        if rung and redis.set(keys.watcher(line), lease.id, nx=True, ex=WATCH_SECONDS):
            take_over()
            return False
        return True

    return Listener(lease.session, wait, wake)


def timer_listener(
    session: Session, queues: Callable[[], Sequence[str]], wake: Callable[[], None]
) -> Listener:
    def wait() -> object:
        bells = [keys.timer_bell(queue) for queue in queues()]
        return bells and session.redis.blpop(bells, BLOCK_SECONDS)

    return Listener(session, wait, wake)
