"""Notices new jobs without taking them.

RQ's producers only push a job's id, and send no notification. So one idle process, the watcher, makes a
blocking call on each queue that leaves the id in place. The other idle processes block on a wake-up list.
A new job then wakes one process rather than all of them.
"""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from redis import RedisError

from rq_delayed.model import keys
from rq_delayed.model.text import raw
from rq_delayed.store.errors import is_permanent
from rq_delayed.store.leases.lease import Lease
from rq_delayed.store.session import RETRY_SECONDS, Session
from rq_delayed.system.threads import try_vital_thread

BLOCK_SECONDS = 1
WATCH_SECONDS = 3  # as in watch.lua
# Redis can block on only one list without popping, so each of these takes a thread and a connection.
MAX_BLOCKED_QUEUES = 8
# More queues than that are polled, with one command for all.
POLL_SECONDS, POLL_SECONDS_PER_QUEUE = 0.01, 0.0001


class Listener:
    """Each `arm` makes it run `wait` once more on its thread, and call `wake` if that returns true."""

    def __init__(self, session: Session, wait: Callable[[], object], wake: Callable[[], None]) -> None:
        self._session, self._wait, self._wake = session, wait, wake
        self._armed = threading.Event()
        self._has_thread = False

    def arm(self) -> bool:
        """False if there is no thread for it, and the caller must poll."""
        self._armed.set()
        self._has_thread = self._has_thread or try_vital_thread("listener", self._listen)
        return self._has_thread

    def _listen(self) -> None:
        while self._armed.wait():
            self._armed.clear()
            try:
                woken = self._wait()
            except RedisError as error:
                if not is_permanent(error):  # a script meets a bad key too, and names it
                    self._session.note(error)
                time.sleep(RETRY_SECONDS)
                woken = True
            if woken:
                self._wake()


class QueueWatch:
    def __init__(self, session: Session, queues: Sequence[str], wake: Callable[[], None]) -> None:
        self._session, self._queues = session, queues
        self._watched: list[str] = []
        self._poller = Listener(session, self._poll, wake)
        self._wake = wake
        self._blockers: dict[str, Listener] = {}  # by list

    def arm(self, *, but_not: Collection[str], limited: Collection[str]) -> None:
        """Calls `wake` if a queue has a job, or a limited one an opening, within the next seconds."""
        watched = [keys.queue(queue) for queue in self._queues if queue not in but_not]
        watched += map(keys.opening, limited)
        if len(self._queues) > MAX_BLOCKED_QUEUES:
            self._watched = watched
            self._poller.arm()
            return
        for key in watched:
            if key not in self._blockers:
                self._blockers[key] = Listener(self._session, partial(self._block, key), self._wake)
            self._blockers[key].arm()

    def _block(self, key: str) -> object:
        """Moving a list's head onto itself waits for a job and leaves it there."""
        return self._session.redis.blmove(key, key, 2 * BLOCK_SECONDS, "LEFT", "LEFT")

    def _poll(self) -> bool:
        until = time.monotonic() + 2 * BLOCK_SECONDS
        while (watched := self._watched) and time.monotonic() < until:
            if self._session.redis.exists(*watched):
                return True
            time.sleep(max(POLL_SECONDS, POLL_SECONDS_PER_QUEUE * len(watched)))
        return False


def standby_listener(lease: Lease, wake: Callable[[], None], take_over: Callable[[], None]) -> Listener:
    """Waits behind the watcher, and calls `take_over` once this process has become it.

    It calls `wake` if nothing has happened, in case the watcher has died.
    """

    def wait() -> bool:
        redis, queue_set = lease.session.redis, lease.terms.queue_set
        woken: Any = redis.blpop([keys.worker_wakeups(queue_set)], BLOCK_SECONDS)
        must_look = woken and woken[1] == b"look"  # see `pass_on` in watch.lua
        if (
            woken
            and not must_look
            and redis.set(keys.watcher(queue_set), lease.id, nx=True, ex=WATCH_SECONDS)
        ):
            take_over()
            return False
        return True

    return Listener(lease.session, wait, wake)


def timer_listener(
    session: Session, queues: Callable[[], Sequence[str]], wake: Callable[[], None]
) -> Listener:
    def wait() -> object:
        lists = [raw(keys.timer_wakeups(queue)) for queue in queues()]
        return lists and session.redis.blpop(lists, BLOCK_SECONDS)

    return Listener(session, wait, wake)
