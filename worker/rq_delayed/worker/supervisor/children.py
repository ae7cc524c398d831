"""The supervisor's job processes: starts the ones that are missing, and kills the ones that are stuck."""

import logging
import math
import secrets
import socket
import time

from rq_delayed.outcomes import LONGEST_SECONDS
from rq_delayed.store.leases import Cause, Terms
from rq_delayed.worker.fork_server import Exited, ForkServer
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import END_OF_GRACE, Order, Phase, Shared
from rq_delayed.worker.supervisor.child import Child, ChildState

log = logging.getLogger(__name__)

# What a job process's own watchdog gets, beyond --stop-timeout, before it is taken for stuck itself.
WATCHDOG_SLACK_SECONDS = 2
# Far above the longest that a turn can take on a Redis that doesn't answer.
WEDGED_SECONDS = 30
RESTART_PAUSE_SECONDS = 1


def most_children(settings: WorkerSettings) -> int:
    """Replaced processes stay until their other jobs end. This bounds how many there can be."""
    return 4 * settings.processes + 1


class Children:
    def __init__(self, settings: WorkerSettings, shared: Shared, fork_server: ForkServer) -> None:
        self._settings, self._shared, self._fork_server = settings, shared, fork_server
        self.all: tuple[Child, ...] = ()  # replaced whole, because other threads read it
        self.wanted = settings.processes
        self._id = secrets.token_hex(8)
        self._jobs_left = settings.max_jobs or math.inf
        self._next_start = 0.0

    def in_state(self, *states: ChildState) -> list[Child]:
        return [child for child in self.all if child.state in states]

    def start_missing(self) -> None:
        # A dead process's jobs go back first, so that its replacement finds them.
        if time.monotonic() < self._next_start or self.in_state(ChildState.EXITED):
            return
        if self._shared.flags.suspects_wait:
            self._shared.flags.suspects_wait = False
            if not any(child.order.terms.solo for child in self.all):
                self._start(solo=True)
        counted = self.in_state(ChildState.STARTING, ChildState.SERVING, ChildState.KILLED)
        for _ in range(self.wanted - sum(not child.order.terms.solo for child in counted)):
            self._start(solo=False)

    def supervise(self) -> None:
        overdue = time.monotonic() - self._settings.stop_timeout - WATCHDOG_SLACK_SECONDS
        for child in self.all:
            child.follow_report()
            if child.report.deadline < overdue:
                child.kill(Cause.OVERDUE, "its process was killed, because it could not be interrupted")

    def kill_all(self) -> None:
        for child in self.all:
            child.kill(Cause.INTERRUPTED, END_OF_GRACE.detail)

    def note_exit(self, exited: Exited) -> None:
        child = next(child for child in self.all if child.order.index == exited.index)
        child.note_exit(exited.code)
        if child.cause == Cause.CRASHED and not child.report.claimed:  # no job did it, so the next may too
            self._next_start = time.monotonic() + RESTART_PAUSE_SECONDS

    def note_lease_gone(self, child: Child, epoch: float) -> None:
        """`epoch` is that of Redis's data now."""
        if epoch == child.report.epoch:
            child.kill(Cause.CRASHED, "its lease lapsed, and its jobs have gone to others")
        elif child.state is ChildState.SERVING:
            # Nobody else will run those jobs, so they may as well finish. Its next turn tells it the same.
            log.warning("Redis has lost its data: replacing %s", child.name)
            child.move(ChildState.FINISHING)

    def note_lease_closed(self, child: Child, returned: int) -> None:
        self.all = tuple(other for other in self.all if other is not child)
        if returned:
            log.warning("Handed back %d jobs from %s", returned, child.name)
        self._jobs_left -= child.report.claimed
        if self._jobs_left <= 0:
            self.wanted = 0
        elif child.order.terms.solo:
            if self._settings.burst and (returned or child.report.phase == Phase.UNFIT):
                self.wanted += 1  # the others may have left already
        elif child.report.phase == Phase.OUT_OF_JOBS:
            self.wanted -= 1

    def write_off(self, detail: str) -> None:
        """For when the fork server has died, which takes them all with it and reports no exit."""
        for child in self.all:
            if child.state is not ChildState.EXITED:
                child.kill(Cause.LAPSED, detail)
                child.move(ChildState.EXITED)

    def is_quiet(self, request: int) -> bool:
        return all(
            child.report.quiet == request and child.state is not ChildState.EXITED for child in self.all
        )

    def running(self) -> int:
        return sum(child.report.running for child in self.all)

    def problem(self) -> str | None:
        for child in self.all:
            silent = time.monotonic() - child.report.pulse
            # A running job may rightly keep every other thread waiting. Its timeout covers that.
            if silent > WEDGED_SECONDS and not child.report.running and child.state is not ChildState.EXITED:
                return f"the claim loop of {child.name} has not turned for {silent:.0f} s"
        return None

    def _start(self, *, solo: bool) -> None:
        settings = self._settings
        taken = {child.order.index for child in self.all}
        index = next((i for i in range(most_children(settings)) if i not in taken), None)
        jobs_left = self._jobs_left - sum(child.report.claimed for child in self.all)
        if index is None or jobs_left <= 0:
            return
        lease_id = secrets.token_hex(8)
        name = f"{settings.name or socket.gethostname()}-{lease_id[:8]}"
        if settings.name and all(child.name != settings.name for child in self.all):
            name = settings.name
        terms = Terms(
            name=name,
            queues=settings.queues,
            slots=1 if solo else settings.concurrency,
            solo=solo,
            takes_suspects=solo or settings.concurrency == settings.processes == 1,
            supervisor=self._id,
            on_interrupt=settings.on_interrupt,
            max_crashes=settings.max_crashes,
            worker_ttl=min(settings.worker_ttl, LONGEST_SECONDS),
            resource=settings.resource,
            pool=settings.pool,
            pod=settings.pod,
        )
        max_jobs = min(jobs_left, settings.max_jobs_per_process or math.inf)
        order = Order(index=index, lease_id=lease_id, terms=terms, max_jobs=max_jobs)
        report = self._shared.reports[index]
        report.reset()
        self.all += (Child(order, report),)
        self._fork_server.order(order)
