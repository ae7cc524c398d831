"""Decides how many seats a worker has, and keeps a job process in each."""

import logging
import math
import secrets
import socket
from collections.abc import Callable
from functools import partial

from rq_delayed.logs.setup import log_fates
from rq_delayed.model.outcomes import LONGEST_SECONDS
from rq_delayed.store.leases.commands import Command, listen_for_commands
from rq_delayed.store.leases.lease import Cause, HandBack, Terms
from rq_delayed.store.session import Session
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import Flags, Phase
from rq_delayed.worker.stops import Stop
from rq_delayed.worker.supervisor.child import Child
from rq_delayed.worker.supervisor.children import Children
from rq_delayed.worker.supervisor.registration import Seat, SeatState

log = logging.getLogger(__name__)


class Seats:
    def __init__(
        self,
        settings: WorkerSettings,
        flags: Flags,
        session: Session,
        children: Children,
        wake: Callable[[], None],
    ) -> None:
        """`wake` has the supervisor call `fill` soon."""
        self._settings, self._flags, self._session = settings, flags, session
        self._children, self._wake = children, wake
        self.all: tuple[Seat, ...] = ()  # replaced whole, because other threads read it
        self.wanted = settings.processes
        self.has_served = self.shutdown_asked = False
        self._id = secrets.token_hex(8)
        self._jobs_left = settings.max_jobs or math.inf  # less what the living processes have claimed

    def fill(self) -> None:
        jobs_left = self._jobs_left - sum(child.jobs_started for child in self._children.all)
        if jobs_left <= 0:
            return
        if not self._in_state(SeatState.CLOSING):  # its jobs go back first, so that a new seat finds them
            self._add_missing()
        max_jobs = self._settings.max_jobs_per_process
        for seat in self._in_state(SeatState.VACANT):
            if seat.hears_commands.is_set() and (child := self._children.take()):
                self._lend_slots(seat, child)
                seat.give_to(child, min(jobs_left, max_jobs or math.inf))
        if max_jobs:
            self._children.keep_spares(self.wanted)

    def supervise(self) -> None:
        for seat in self.all:
            seat.follow_report()
            self.has_served |= bool(seat.epoch)
            if seat.child:
                self._lend_slots(seat, seat.child)
            if seat.owes_verdict and not self._flags.interrupting:
                if seat.state is SeatState.VACANT and (child := self._children.take()):
                    seat.give_to(child, 1)
            elif self._flags.draining or self._jobs_left <= 0:
                seat.close_if_vacant()
            if (problem := seat.find_problem()) != seat.problem:
                seat.problem = problem
                if problem and not self._flags.draining:
                    log.warning("Worker %s is held up: %s", seat.name, problem)

    def note_exit(self, child: Child) -> None:
        self._jobs_left -= child.jobs_started
        if self._jobs_left <= 0:
            self.wanted = 0
        if seat := next((seat for seat in self.all if seat.child is child), None):
            is_over = self._flags.draining or not self.wanted or child.report.phase == Phase.OUT_OF_JOBS
            # A new seat would get the name that was asked for, which a replaced one had until now.
            is_misnamed = self._settings.name and not self._is_name_taken()
            seat.note_exit(is_wanted=not (is_over or is_misnamed or seat.terms.solo))
            self.has_served |= bool(seat.epoch)

    def note_lease_gone(self, seat: Seat, epoch: float) -> None:
        """`epoch` is that of Redis's data now."""
        seat.close_if_vacant()
        if not (child := seat.child):
            return
        child.report.lease_is_gone = True
        if epoch == seat.epoch:
            child.kill(Cause.CRASHED, "its lease lapsed, and its jobs have gone to others")
        elif seat.state is SeatState.TAKEN:
            # Nobody else will run those jobs, so they may as well finish. Its next turn tells it the same.
            log.warning("Redis has lost its data: replacing %s", seat.name)
            seat.replace()

    def note_departure_stored(self, seat: Seat, returned: HandBack) -> None:
        assert seat.departure
        log_fates(log, seat.name, returned.fates)
        if not seat.departure.closes_lease:
            seat.note_handed_back()
            return
        self.all = tuple(other for other in self.all if other is not seat)
        seat.closed.set()
        if self._jobs_left <= 0:
            return
        if seat.terms.solo:
            if self._settings.burst and (returned.count or seat.departure.phase == Phase.UNFIT):
                self.wanted += 1  # the others may have left already
        elif seat.departure.phase == Phase.OUT_OF_JOBS:
            self.wanted -= 1

    def why_none_serves(self) -> str | None:
        """None also in the moment between two healthy processes."""
        seats = self._serving()
        if any(seat.epoch and not seat.is_slow_to_start() for seat in seats):
            return None
        return self._children.failure or next((seat.problem for seat in seats if seat.problem), None)

    def is_quiet(self, request: int) -> bool:
        return all(seat.child and seat.child.report.quiet == request for seat in self.all)

    def _is_name_taken(self) -> bool:
        return any(seat.name == self._settings.name for seat in self.all)

    def _in_state(self, *states: SeatState) -> list[Seat]:
        return [seat for seat in self.all if seat.state in states]

    def _serving(self) -> list[Seat]:
        counted = self._in_state(SeatState.VACANT, SeatState.TAKEN, SeatState.HANDING_BACK)
        return [seat for seat in counted if not seat.terms.solo]

    def _lend_slots(self, seat: Seat, child: Child) -> None:
        """A replaced process's jobs keep their slots, which bounds how many such processes there are."""
        reports = [each.child.report for each in self._in_state(SeatState.REPLACED) if each.child]
        lent = sum(report.running for report in reports if not report.lease_is_gone)
        serving = self._serving() if lent else []
        child.report.slots_lent = (lent + serving.index(seat)) // len(serving) if seat in serving else 0

    def _add_missing(self) -> None:
        if self._flags.suspects_wait:
            self._flags.suspects_wait = False
            if not any(seat.terms.solo for seat in self.all):
                self._add(solo=True)
        for _ in range(self.wanted - len(self._serving())):
            self._add(solo=False)

    def _add(self, *, solo: bool) -> None:
        settings = self._settings
        lease_id = secrets.token_hex(8)
        name = f"{settings.name or socket.gethostname()}-{lease_id[:8]}"
        if settings.name and not self._is_name_taken():
            name = settings.name
        terms = Terms(
            name=name,
            queues=settings.queues,
            slots=1 if solo else settings.slots,
            solo=solo,
            takes_suspects=solo or settings.slots == settings.processes == 1,
            supervisor=self._id,
            on_interrupt=settings.on_interrupt,
            max_crashes=settings.max_crashes,
            worker_ttl=min(settings.worker_ttl, LONGEST_SECONDS),
            resource=settings.resource,
            pool=settings.pool,
            pod=settings.pod,
            version=settings.code_version,
            trial_failures=settings.trial_failures,
            wait_for_code=settings.wait_for_code,
        )
        seat = Seat(lease_id, terms)

        def on_subscribed() -> None:
            seat.hears_commands.set()
            self._wake()

        if listen_for_commands(
            self._session, name, partial(self._obey, seat), on_subscribed, until=seat.closed
        ):
            self.all += (seat,)

    def _obey(self, seat: Seat, command: Command) -> None:
        if command.get("command") == "shutdown":
            self.shutdown_asked = True
        elif not (stop := Stop.read(command)):
            log.warning("Ignored an unknown command: %r", command.get("command"))
        elif (child := seat.child) and self._settings.kills_jobs:
            child.kill_soon_if_named(stop)
            self._wake()
        elif child:
            child.send(stop)
