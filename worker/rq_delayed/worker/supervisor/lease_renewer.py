"""Renews and closes leases, on a thread of its own so that a Redis that hangs can't delay the drain."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from redis import RedisError

from rq_delayed.store.flow.rules import release_stranded
from rq_delayed.store.leases.lease import close_lease, renew_leases, vacate_lease
from rq_delayed.store.session import Session
from rq_delayed.timer.recovery import recover
from rq_delayed.worker.supervisor.registration import Departure, SeatState
from rq_delayed.worker.supervisor.registrations import Seats
from rq_delayed.worker.supervisor.version_renewer import VersionKeeper

RENEW_SECONDS = 1


class LeaseKeeper:
    def __init__(
        self,
        session: Session,
        seats: Seats,
        version: VersionKeeper,
        *,
        queues: Sequence[str],
        beat_seconds: float,
        worker_stays: Callable[[], bool],
        post: Callable[[Callable[[], None]], None],
    ) -> None:
        """`post` has the supervisor's own thread make a call, because only that one changes the seats."""
        self._session, self._seats, self._beat_seconds = session, seats, beat_seconds
        self._worker_stays, self._post = worker_stays, post
        self._version, self._queues = version, queues
        self._stored: set[Departure] = set()
        self._retired = ""
        self._is_draining = False
        self._nudged = threading.Event()
        self._next_beat = self._next_recovery = 0.0

    def nudge(self) -> None:
        self._nudged.set()

    def echo(self, retired: str) -> None:
        if retired != self._retired:
            self._retired = retired
            self.nudge()

    def note_drain(self) -> None:
        """Redis must know at once: from now on, the worker's death is no fault of its jobs."""
        if not self._is_draining:
            self._is_draining = True
            self.nudge()

    def run(self) -> None:
        """Ends only by raising a permanent error of Redis's."""
        while True:
            self._nudged.clear()
            try:
                self._store_departures()
                self._renew_leases()
                self._version.renew_if_due()
                self._recover_if_due()
            except RedisError as error:
                self._session.back_off(error)
            else:
                self._nudged.wait(RENEW_SECONDS)

    def _store_departures(self) -> None:
        departures = {departure: seat for seat in self._seats.all if (departure := seat.departure)}
        self._stored.intersection_update(departures)
        for departure, seat in departures.items():
            if departure in self._stored:
                continue
            told = (self._session, seat.lease_id, departure.cause, departure.detail)
            if departure.closes_lease:
                returned = close_lease(
                    *told, worker_stays=self._worker_stays(), is_draining=self._is_draining
                )
            else:
                returned = vacate_lease(*told)
            if departure.closes_lease and not self._worker_stays():
                release_stranded(self._session.redis, self._queues)
            self._stored.add(departure)
            self._post(partial(self._seats.note_departure_stored, seat, returned))

    def recover_all(self) -> None:
        """For a burst, which may be over before it has watched Redis long enough to call a worker dead."""
        while self._session.insist(lambda: recover(self._session, None, self._queues)).has_lapsed_left:
            time.sleep(RENEW_SECONDS)

    def _recover_if_due(self) -> None:
        """`rq worker` needs no scheduler to see to a dead worker's jobs, so we must not need a timer."""
        if time.monotonic() >= self._next_recovery:
            self._next_recovery = time.monotonic() + RENEW_SECONDS
            recover(self._session, None, self._queues)

    def _renew_leases(self) -> None:
        live = {
            seat.lease_id: seat
            for seat in self._seats.all
            if seat.epoch and seat.state is not SeatState.CLOSING
        }
        if not live:
            return
        beat = time.monotonic() >= self._next_beat
        problems = {lease_id: seat.problem for lease_id, seat in live.items()}
        epoch, gone = renew_leases(
            self._session,
            list(live),
            retired=self._retired,
            problems=problems,
            beat_jobs=beat,
            is_draining=self._is_draining,
        )
        if beat:
            self._next_beat = time.monotonic() + self._beat_seconds
        for lease_id in gone:
            self._post(partial(self._seats.note_lease_gone, live[lease_id], epoch))
