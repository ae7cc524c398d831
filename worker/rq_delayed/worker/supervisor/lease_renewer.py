"""Renews and closes leases, on a thread of its own so that a Redis that hangs can't delay the drain."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from redis import RedisError

from rq_delayed.store.flow.rules import release_for_stock_workers
from rq_delayed.store.leases.lease import StoredStop, beat_jobs, close_lease, renew_leases, vacate_lease
from rq_delayed.store.session import Session
from rq_delayed.timer.recovery import recover
from rq_delayed.worker.supervisor.registration import PendingExit, RegistrationState
from rq_delayed.worker.supervisor.registrations import Registrations
from rq_delayed.worker.supervisor.version_renewer import VersionRenewer

RENEW_SECONDS = 1


class LeaseRenewer:
    def __init__(
        self,
        session: Session,
        registrations: Registrations,
        version: VersionRenewer,
        *,
        queues: Sequence[str],
        heartbeat_seconds: float,
        worker_stays: Callable[[], bool],
        post: Callable[[Callable[[], None]], None],
    ) -> None:
        """`post` has the supervisor's own thread make a call, since only that one changes registrations."""
        self._session, self._registrations = session, registrations
        self._heartbeat_seconds = heartbeat_seconds
        self._worker_stays, self._post = worker_stays, post
        self._version, self._queues = version, queues
        self._stored: set[PendingExit] = set()
        self._stops: set[StoredStop] = set()  # those that have been passed on
        self._retired = ""
        self._is_draining = False
        self._woken = threading.Event()
        self._next_heartbeat = self._next_recovery = 0.0

    def wake(self) -> None:
        self._woken.set()

    def note_retired(self, retired: str) -> None:
        if retired != self._retired:
            self._retired = retired
            self.wake()

    def note_drain(self) -> None:
        """Redis must know at once: from now on, the worker's death is no fault of its jobs."""
        if not self._is_draining:
            self._is_draining = True
            self.wake()

    def run(self) -> None:
        """Ends only by raising a permanent error of Redis's."""
        while True:
            self._woken.clear()
            try:
                self._store_exits()
                self._renew_leases()
                self._version.renew_if_due()
                self._recover_if_due()
            except RedisError as error:
                self._session.back_off(error)
            else:
                self._woken.wait(RENEW_SECONDS)

    def _store_exits(self) -> None:
        pending_exits = {
            pending_exit: registration
            for registration in self._registrations.all
            if (pending_exit := registration.pending_exit)
        }
        self._stored.intersection_update(pending_exits)
        for pending_exit, registration in pending_exits.items():
            if pending_exit in self._stored:
                continue
            told = (self._session, registration.lease_id, pending_exit.cause, pending_exit.detail)
            if pending_exit.closes_lease:
                returned = close_lease(
                    *told, worker_stays=self._worker_stays(), is_draining=self._is_draining
                )
            else:
                returned = vacate_lease(*told)
            if pending_exit.closes_lease and not self._worker_stays():
                release_for_stock_workers(self._session.redis, self._queues)
            self._stored.add(pending_exit)
            self._post(partial(self._registrations.note_exit_stored, registration, returned))

    def recover_all(self) -> None:
        """For a burst, which may be over before it has watched Redis long enough to call a worker dead."""
        step = partial(recover, self._session, None, self._queues)
        while (recovery := self._session.insist(step)).has_more or recovery.has_lapsed_left:
            time.sleep(0 if recovery.has_more else RENEW_SECONDS)

    def _recover_if_due(self) -> None:
        """`rq worker` needs no scheduler to see to a dead worker's jobs, so we must not need a timer."""
        if time.monotonic() >= self._next_recovery:
            if recover(self._session, None, self._queues).has_more:
                self.wake()
            else:
                self._next_recovery = time.monotonic() + RENEW_SECONDS

    def _renew_leases(self) -> None:
        live = {
            registration.lease_id: registration
            for registration in self._registrations.all
            if registration.epoch and registration.state is not RegistrationState.CLOSING
        }
        if not live:
            return
        problems = {lease_id: registration.problem for lease_id, registration in live.items()}
        renewal = renew_leases(
            self._session,
            list(live),
            retired=self._retired,
            problems=problems,
            is_draining=self._is_draining,
        )
        for lease_id in renewal.gone:
            self._post(partial(self._registrations.note_lease_gone, live[lease_id], renewal.epoch))
        # A stop is published too, and mostly arrives that way first.
        for stop in set(renewal.stops) - self._stops:
            command = {"command": "stop-execution", "execution_id": stop.execution.rpartition(":")[2]}
            self._registrations.handle_command(live[stop.lease], command)
        self._stops = set(renewal.stops)
        if is_heartbeat_due := time.monotonic() >= self._next_heartbeat:
            self._next_heartbeat = time.monotonic() + self._heartbeat_seconds
        for lease_id in live if is_heartbeat_due else renewal.deferring:
            beat_jobs(self._session, lease_id)
