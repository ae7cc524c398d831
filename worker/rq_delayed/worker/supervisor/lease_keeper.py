"""Renews and closes leases, on a thread of its own so that a Redis that hangs can't delay the drain."""

import threading
import time
from collections.abc import Callable
from functools import partial

from redis import RedisError

from rq_delayed.store.leases import close_lease, renew_leases
from rq_delayed.store.session import Session
from rq_delayed.worker.supervisor.child import Child, ChildState
from rq_delayed.worker.supervisor.children import Children

RENEW_SECONDS = 1


class LeaseKeeper:
    def __init__(
        self,
        session: Session,
        children: Children,
        *,
        beat_seconds: float,
        worker_stays: Callable[[], bool],
        post: Callable[[Callable[[], None]], None],
    ) -> None:
        """`post` has the supervisor's own thread make a call, because only that one changes the children."""
        self._session, self._children, self._beat_seconds = session, children, beat_seconds
        self._worker_stays, self._post = worker_stays, post
        self._closed: set[Child] = set()
        self._retired = ""
        self._nudged = threading.Event()
        self._next_beat = 0.0

    def nudge(self) -> None:
        self._nudged.set()

    def echo(self, retired: str) -> None:
        if retired != self._retired:
            self._retired = retired
            self.nudge()

    def run(self) -> None:
        """Ends only by raising a permanent error of Redis's."""
        while True:
            self._nudged.clear()
            try:
                self._close_leases()
                self._renew_leases()
            except RedisError as error:
                self._session.back_off(error)
            else:
                self._nudged.wait(RENEW_SECONDS)

    def _close_leases(self) -> None:
        exited = set(self._children.in_state(ChildState.EXITED))
        self._closed &= exited
        for child in exited - self._closed:
            returned = close_lease(
                self._session,
                child.order.lease_id,
                child.cause,
                child.detail,
                worker_stays=self._worker_stays(),
            )
            self._closed.add(child)
            self._post(partial(self._children.note_lease_closed, child, returned))

    def _renew_leases(self) -> None:
        live = {
            child.order.lease_id: child
            for child in self._children.all
            if child.report.epoch and child.state is not ChildState.EXITED
        }
        if not live:
            return
        beat = time.monotonic() >= self._next_beat
        epoch, gone = renew_leases(self._session, list(live), retired=self._retired, beat_jobs=beat)
        if beat:
            self._next_beat = time.monotonic() + self._beat_seconds
        for lease_id in gone:
            self._post(partial(self._children.note_lease_gone, live[lease_id], epoch))
