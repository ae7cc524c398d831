"""Renews and closes leases, on a thread of its own so that a Redis that hangs can't delay the drain."""

import threading
import time
from collections.abc import Callable

from redis import RedisError

from rq_delayed.store.leases import close_lease, renew_leases
from rq_delayed.store.session import Session
from rq_delayed.worker.crew import Crew

RENEW_SECONDS = 1


class LeaseKeeper:
    def __init__(self, session: Session, crew: Crew, beat_seconds: float, closed: Callable[[], None]) -> None:
        self._session, self._crew, self._beat_seconds, self._closed = session, crew, beat_seconds, closed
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
        while True:
            self._nudged.clear()
            try:
                self.run_once()
            except RedisError as error:
                self._session.back_off(error)
            else:
                self._nudged.wait(RENEW_SECONDS)

    def run_once(self) -> None:
        members = self._crew.members
        for member in members:
            if member.ending and member.returned is None:
                member.returned = close_lease(self._session, member.order.lease_id, *member.ending)
                self._closed()

        live = {
            member.order.lease_id: member for member in members if member.cell.epoch and not member.ending
        }
        if not live:
            return
        beat = time.monotonic() >= self._next_beat
        epoch, gone = renew_leases(self._session, list(live), retired=self._retired, beat_jobs=beat)
        if beat:
            self._next_beat = time.monotonic() + self._beat_seconds
        for lease_id in gone:
            live[lease_id].lost_lease_in = epoch
