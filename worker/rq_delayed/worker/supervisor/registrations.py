"""Decides how many registrations a worker has, and keeps a job process in each."""

import logging
import math
import secrets
import signal
import socket
from collections.abc import Callable
from dataclasses import astuple
from functools import partial

from rq_delayed.logs.setup import log_fates
from rq_delayed.model.outcomes import LONGEST_SECONDS
from rq_delayed.store.leases.commands import Command, listen_for_commands
from rq_delayed.store.leases.lease import Cause, HandBack, Terms
from rq_delayed.store.session import Session
from rq_delayed.worker.background.subprocesses import send_signal
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import Flags, Phase
from rq_delayed.worker.stops import Stop
from rq_delayed.worker.supervisor.child import Child, ChildState
from rq_delayed.worker.supervisor.children import Children
from rq_delayed.worker.supervisor.registration import Registration, RegistrationState

log = logging.getLogger(__name__)


class Registrations:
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
        self.all: tuple[Registration, ...] = ()  # replaced whole, because other threads read it
        self.wanted = settings.processes
        self.has_served = self.shutdown_asked = False
        self._id = secrets.token_hex(8)
        self._jobs_left = settings.max_jobs or math.inf  # less what the living processes have claimed

    def fill(self) -> None:
        jobs_left = self._jobs_left - sum(child.jobs_started for child in self._children.all)
        if jobs_left <= 0:
            return
        # A closing one's jobs go back first, so that a new one finds them.
        if not self._in_state(RegistrationState.CLOSING):
            self._add_missing()
        max_jobs = 0 if self._settings.uses_horses else self._settings.max_jobs_per_process
        for registration in self._in_state(RegistrationState.UNASSIGNED):
            if registration.subscribed.is_set() and (child := self._children.take()):
                self._reserve_slots(registration, child)
                registration.assign(child, min(jobs_left, max_jobs or math.inf))
        if max_jobs:
            self._children.keep_spares(self.wanted)

    def supervise(self) -> None:
        self._take_name_back()
        for registration in self.all:
            registration.follow_report()
            self.has_served |= bool(registration.epoch)
            if registration.child:
                self._reserve_slots(registration, registration.child)
            if registration.has_termination_to_record and not self._flags.interrupting:
                if registration.state is RegistrationState.UNASSIGNED and (child := self._children.take()):
                    registration.assign(child, 1)
            elif self._flags.draining or self._jobs_left <= 0:
                registration.close_if_unassigned()
            if (problem := registration.find_problem()) != registration.problem:
                registration.problem = problem
                if problem and not self._flags.draining:
                    log.warning("Worker %s is held up: %s", registration.name, problem)

    def note_exit(self, child: Child) -> None:
        self._jobs_left -= child.jobs_started
        if self._jobs_left <= 0:
            self.wanted = 0
        if registration := next((each for each in self.all if each.child is child), None):
            is_over = self._flags.draining or not self.wanted or child.report.phase == Phase.OUT_OF_JOBS
            # A new registration would get the name that was asked for, which a replaced one had until now.
            is_misnamed = self._settings.name and not self._is_name_taken()
            registration.note_exit(is_wanted=not (is_over or is_misnamed or registration.terms.solo))
            self.has_served |= bool(registration.epoch)

    def note_lease_gone(self, registration: Registration, epoch: float) -> None:
        """`epoch` is that of Redis's data now."""
        registration.close_if_unassigned()
        if not (child := registration.child):
            return
        child.report.lease_is_gone = True
        if epoch == registration.epoch:
            child.kill(Cause.CRASHED, "its lease lapsed, and its jobs have gone to other workers")
        elif registration.state is RegistrationState.ASSIGNED:
            # Nobody else will run those jobs, so they may as well finish. Its next round trip says so too.
            log.warning("Redis has lost its data: replacing %s", registration.name)
            registration.replace()

    def note_exit_stored(self, registration: Registration, returned: HandBack) -> None:
        assert registration.pending_exit
        log_fates(log, registration.name, map(astuple, returned.fates))
        if not registration.pending_exit.closes_lease:
            registration.note_handed_back()
            return
        self.all = tuple(other for other in self.all if other is not registration)
        registration.closed.set()
        if self._jobs_left <= 0:
            return
        if registration.terms.solo:
            if self._settings.burst and (returned.count or registration.pending_exit.phase == Phase.UNFIT):
                self.wanted += 1  # the others may have left already
        elif registration.pending_exit.phase == Phase.OUT_OF_JOBS:
            self.wanted -= 1

    def why_none_serves(self) -> str | None:
        """None also in the moment between two healthy processes."""
        registrations = self._serving()
        if any(each.epoch and not each.is_slow_to_start() for each in registrations):
            return None
        return self._children.failure or next((each.problem for each in registrations if each.problem), None)

    def is_quiet(self, request: int) -> bool:
        return all(each.child and each.child.report.quiet == request for each in self.all)

    def _take_name_back(self) -> None:
        """A replaced registration had it. With a process for each job, another can make way at no cost."""
        if self._settings.name and self._settings.uses_horses and not self._is_name_taken():
            children = [each.child for each in self._serving() if each.child]
            is_any_closing = self._in_state(RegistrationState.CLOSING)
            if children and children[0].state is ChildState.SERVING and not is_any_closing:
                send_signal([children[0].report.pid], signal.SIGTERM)  # it leaves after its job

    def _is_name_taken(self) -> bool:
        return any(registration.name == self._settings.name for registration in self.all)

    def _in_state(self, *states: RegistrationState) -> list[Registration]:
        return [registration for registration in self.all if registration.state in states]

    def _serving(self) -> list[Registration]:
        counted = self._in_state(
            RegistrationState.UNASSIGNED, RegistrationState.ASSIGNED, RegistrationState.HANDING_BACK
        )
        return [registration for registration in counted if not registration.terms.solo]

    def _reserve_slots(self, registration: Registration, child: Child) -> None:
        """A replaced process's jobs keep their slots, which bounds how many such processes there are."""
        reports = [each.child.report for each in self._in_state(RegistrationState.REPLACED) if each.child]
        reserved = sum(report.running for report in reports if not report.lease_is_gone)
        serving = self._serving() if reserved else []
        child.report.slots_reserved = (
            (reserved + serving.index(registration)) // len(serving) if registration in serving else 0
        )

    def _add_missing(self) -> None:
        if self._flags.suspects_wait:
            self._flags.suspects_wait = False
            if not any(registration.terms.solo for registration in self.all):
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
        registration = Registration(lease_id, terms)

        def on_subscribed() -> None:
            registration.subscribed.set()
            self._wake()

        if listen_for_commands(
            self._session,
            name,
            partial(self.handle_command, registration),
            on_subscribed,
            until=registration.closed,
        ):
            self.all += (registration,)

    def handle_command(self, registration: Registration, command: Command) -> None:
        if command.get("command") == "shutdown":
            self.shutdown_asked = True
        elif not (stop := Stop.read(command)):
            log.warning("Ignored an unknown command: %r", command.get("command"))
        elif (child := registration.child) and self._settings.has_process_per_job:
            child.stop_own_job_soon(stop)
            self._wake()
        elif child:
            child.send(stop)
