"""One worker as RQ and the autoscaler see it: a name and a lease, which job processes hold one by one.

So a worker stays registered, and keeps its counts and its busy time, however often its process is replaced.
"""

import threading
import time
from dataclasses import dataclass, field
from enum import Enum, auto

from rq_delayed.store.leases.lease import Cause, Terms
from rq_delayed.worker.shared import Assignment, Phase
from rq_delayed.worker.supervisor.child import Child, ChildState

# Slots that stand unused for longer than this are worth a warning.
SLOW_SECONDS = 10


class RegistrationState(Enum):
    UNASSIGNED = auto()
    ASSIGNED = auto()
    REPLACED = auto()  # its process is unfit to claim, so another registration serves while its jobs end
    HANDING_BACK = auto()  # its process has died, and its jobs must go back before the next one starts
    CLOSING = auto()  # its lease is yet to be closed, which hands its jobs back too


_MOVES = {
    RegistrationState.UNASSIGNED: {RegistrationState.ASSIGNED, RegistrationState.CLOSING},
    RegistrationState.ASSIGNED: {
        RegistrationState.UNASSIGNED,
        RegistrationState.REPLACED,
        RegistrationState.HANDING_BACK,
        RegistrationState.CLOSING,
    },
    RegistrationState.REPLACED: {RegistrationState.CLOSING},
    RegistrationState.HANDING_BACK: {RegistrationState.UNASSIGNED},
}


@dataclass(frozen=True, eq=False)
class PendingExit:
    """What Redis is yet to be told of the registration's last process."""

    closes_lease: bool
    cause: Cause = Cause.UNSTARTED
    detail: str = ""
    phase: int = Phase.DONE
    at: float = field(default_factory=time.monotonic)


class Registration:
    def __init__(self, lease_id: str, terms: Terms) -> None:
        self.lease_id, self.terms, self.name = lease_id, terms, terms.name
        self.state = RegistrationState.UNASSIGNED
        self.epoch = 0.0  # of Redis's data, once its first process has opened the lease
        self.child: Child | None = None
        self.pending_exit: PendingExit | None = None
        # A stop has killed its job, and no process has been started to record that.
        self.has_termination_to_record = False
        self.may_claim = False  # it matters only where there is a lifecycle process
        self.problem = ""  # why it has slots that take no jobs
        self.subscribed, self.closed = threading.Event(), threading.Event()

    def assign(self, child: Child, max_jobs: float) -> None:
        self._move(RegistrationState.ASSIGNED)
        assignment = Assignment(
            lease_id=self.lease_id,
            terms=self.terms,
            epoch=self.epoch,
            max_jobs=max_jobs,
            only_terminated=self.has_termination_to_record,
        )
        child.report.may_claim = self.may_claim
        child.start(assignment)
        self.has_termination_to_record = False
        self.child = child  # only now, so that no command gets ahead of the assignment

    def let_claim(self) -> None:
        self.may_claim = True
        if self.child:
            self.child.report.may_claim = True

    def follow_report(self) -> None:
        if child := self.child:
            self.epoch = self.epoch or child.report.epoch
            if child.report.phase == Phase.FINISHING:
                self.replace()

    def replace(self) -> None:
        if self.state is RegistrationState.ASSIGNED:
            self._move(RegistrationState.REPLACED)

    def note_exit(self, *, is_wanted: bool) -> None:
        self.follow_report()
        child, self.child = self.child, None
        assert child
        report = child.report
        # A worker whose processes can't start must not look as if it served.
        had_started = report.claimed or report.phase == Phase.DONE
        self.has_termination_to_record = child.cause in (Cause.STOPPED, Cause.KILLED)
        is_wanted = is_wanted or self.has_termination_to_record
        stays = (
            is_wanted
            and had_started
            and self.state is RegistrationState.ASSIGNED
            and not report.lease_is_gone
        )
        # An unfit process leaves the jobs that wouldn't stop on the lease.
        if stays and child.cause == Cause.UNSTARTED and report.phase != Phase.UNFIT:
            self._move(RegistrationState.UNASSIGNED)
        else:
            phase = Phase.UNFIT if self.state is RegistrationState.REPLACED else report.phase
            self.pending_exit = PendingExit(not stays, child.cause, child.detail, phase)
            self._move(RegistrationState.HANDING_BACK if stays else RegistrationState.CLOSING)

    def note_handed_back(self) -> None:
        self.pending_exit = None
        self._move(RegistrationState.UNASSIGNED)

    def close_if_unassigned(self) -> None:
        if self.state is RegistrationState.UNASSIGNED:
            self.pending_exit = PendingExit(closes_lease=True)
            self._move(RegistrationState.CLOSING)

    def is_slow_to_start(self) -> bool:
        """Waiting for Redis doesn't count, since an outage must not make a worker unready."""
        child = self.child
        is_starting = child and child.state is ChildState.STARTING and child.report.phase == Phase.STARTING
        return bool(child and is_starting and child.seconds_in_state > SLOW_SECONDS)

    def find_problem(self) -> str:
        if not (child := self.child):
            return ""
        if self.is_slow_to_start():
            return "its process is slow to start, which most often means to enter its --lifespan"
        if child.state is ChildState.LEAVING and child.seconds_in_state > SLOW_SECONDS:
            return "its process is slow to leave its --lifespan, or to run its exit handlers"
        if self.state is RegistrationState.REPLACED:
            return "its process has been replaced, and stays until its jobs have ended"
        limit_reached_at = child.report.limit_reached_at
        has_waited = limit_reached_at and time.monotonic() - limit_reached_at > SLOW_SECONDS
        if has_waited and 0 < child.report.running < self.terms.slots:
            return "its process has reached its limit of jobs or memory, and waits for its last jobs to end"
        return ""

    def _move(self, state: RegistrationState) -> None:
        assert state in _MOVES.get(self.state, ()), f"a registration can't go from {self.state} to {state}"
        self.state = state
