"""One worker as RQ and the autoscaler see it: a name and a lease, which job processes hold in turn.

So a worker stays registered, and keeps its counts and its busy time, however often its process is replaced.
"""

import threading
import time
from dataclasses import dataclass, field
from enum import Enum, auto

from rq_delayed.store.leases.lease import Cause, Terms
from rq_delayed.worker.shared import Order, Phase
from rq_delayed.worker.supervisor.child import Child, ChildState

# Slots that stand unused for longer than this are worth a warning.
PATIENCE_SECONDS = 10


class SeatState(Enum):
    VACANT = auto()
    TAKEN = auto()
    REPLACED = auto()  # its process is unfit to claim, so another seat serves while its jobs end
    HANDING_BACK = auto()  # its process has died, and its jobs must go back before the next one starts
    CLOSING = auto()  # its lease is yet to be closed, which hands its jobs back too


_MOVES = {
    SeatState.VACANT: {SeatState.TAKEN, SeatState.CLOSING},
    SeatState.TAKEN: {SeatState.VACANT, SeatState.REPLACED, SeatState.HANDING_BACK, SeatState.CLOSING},
    SeatState.REPLACED: {SeatState.CLOSING},
    SeatState.HANDING_BACK: {SeatState.VACANT},
}


@dataclass(frozen=True, eq=False)
class Departure:
    """What Redis is yet to be told of the seat's last process."""

    closes_lease: bool
    cause: Cause = Cause.UNSTARTED
    detail: str = ""
    phase: int = Phase.DONE
    at: float = field(default_factory=time.monotonic)


class Seat:
    def __init__(self, lease_id: str, terms: Terms) -> None:
        self.lease_id, self.terms, self.name = lease_id, terms, terms.name
        self.state = SeatState.VACANT
        self.epoch = 0.0  # of Redis's data, once its first process has opened the lease
        self.child: Child | None = None
        self.departure: Departure | None = None
        self.owes_verdict = False  # a stop has killed its job, and no process has been started to record that
        self.problem = ""  # why it has slots that take no jobs
        self.hears_commands, self.closed = threading.Event(), threading.Event()

    def give_to(self, child: Child, max_jobs: float) -> None:
        self._move(SeatState.TAKEN)
        order = Order(
            lease_id=self.lease_id,
            terms=self.terms,
            epoch=self.epoch,
            max_jobs=max_jobs,
            only_verdicts=self.owes_verdict,
        )
        child.start(order)
        self.owes_verdict = False
        self.child = child  # only now, so that no command gets ahead of the order

    def follow_report(self) -> None:
        if child := self.child:
            self.epoch = self.epoch or child.report.epoch
            if child.report.phase == Phase.FINISHING:
                self.replace()

    def replace(self) -> None:
        if self.state is SeatState.TAKEN:
            self._move(SeatState.REPLACED)

    def note_exit(self, *, is_wanted: bool) -> None:
        self.follow_report()
        child, self.child = self.child, None
        assert child
        report = child.report
        # A worker whose processes can't start must not look as if it served.
        had_started = report.claimed or report.phase == Phase.DONE
        self.owes_verdict = child.cause in (Cause.STOPPED, Cause.KILLED)
        is_wanted = is_wanted or self.owes_verdict
        stays = is_wanted and had_started and self.state is SeatState.TAKEN and not report.lease_is_gone
        # An unfit process leaves the jobs that wouldn't stop on the lease.
        if stays and child.cause == Cause.UNSTARTED and report.phase != Phase.UNFIT:
            self._move(SeatState.VACANT)
        else:
            phase = Phase.UNFIT if self.state is SeatState.REPLACED else report.phase
            self.departure = Departure(not stays, child.cause, child.detail, phase)
            self._move(SeatState.HANDING_BACK if stays else SeatState.CLOSING)

    def note_handed_back(self) -> None:
        self.departure = None
        self._move(SeatState.VACANT)

    def close_if_vacant(self) -> None:
        if self.state is SeatState.VACANT:
            self.departure = Departure(closes_lease=True)
            self._move(SeatState.CLOSING)

    def is_slow_to_start(self) -> bool:
        """Waiting for Redis doesn't count, since an outage must not make a worker unready."""
        child = self.child
        is_starting = child and child.state is ChildState.STARTING and child.report.phase == Phase.STARTING
        return bool(child and is_starting and child.seconds_in_state > PATIENCE_SECONDS)

    def find_problem(self) -> str:
        if not (child := self.child):
            return ""
        if self.is_slow_to_start():
            return "its process is slow to start, which most often means to enter its --lifespan"
        if child.state is ChildState.LEAVING and child.seconds_in_state > PATIENCE_SECONDS:
            return "its process is slow to leave its --lifespan, or to run its exit handlers"
        if self.state is SeatState.REPLACED:
            return "its process has been replaced, and stays until its jobs have ended"
        spent_at = child.report.spent_at
        has_waited = spent_at and time.monotonic() - spent_at > PATIENCE_SECONDS
        if has_waited and 0 < child.report.running < self.terms.slots:
            return "its process has reached its limit of jobs or memory, and waits for its last jobs to end"
        return ""

    def _move(self, state: SeatState) -> None:
        assert state in _MOVES.get(self.state, ()), f"a seat can't go from {self.state} to {state}"
        self.state = state
