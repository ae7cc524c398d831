"""The supervisor's job processes: starts them, kills them, and says why each ended."""

import logging
import math
import secrets
import signal
import socket
import time
from dataclasses import dataclass

from rq_delayed.store.leases import Cause, Terms
from rq_delayed.worker.board import Board, Cell
from rq_delayed.worker.nursery import Exited, Nursery, kill_group
from rq_delayed.worker.process import END_OF_GRACE, Order
from rq_delayed.worker.settings import WorkerSettings

log = logging.getLogger(__name__)

# What a job process's own watchdog gets, beyond --stop-timeout, before it is taken for stuck itself.
WATCHDOG_SLACK_SECONDS = 2
# Far above the longest that a turn can take on a Redis that doesn't answer.
WEDGED_SECONDS = 30
RESTART_PAUSE_SECONDS = 1

LIKELY_CAUSES = {
    signal.SIGKILL: "most likely for running out of memory",
    signal.SIGSEGV: "most likely by a bug in native code or a stack overflow",
    signal.SIGBUS: "most likely by a bug in native code or a full /dev/shm",
    signal.SIGABRT: "most likely by a failed assertion in native code",
}


def cells_for(settings: WorkerSettings) -> int:
    """Replaced processes stay until their other jobs end. This bounds how many there can be."""
    return 4 * settings.processes + 1


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"its process exited with code {code}, most likely by a call of os._exit"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    cause = next((f", {cause}" for signum, cause in LIKELY_CAUSES.items() if signum == -code), "")
    return f"its process was killed by {name}{cause}"


@dataclass(eq=False)
class Member:
    order: Order
    cell: Cell
    killed_for: tuple[Cause, str] | None = None
    ending: tuple[Cause, str] | None = None  # set once the process is gone
    ended_at: float = 0.0
    # Set by the lease keeper's thread.
    lost_lease_in: float | None = None  # the epoch of Redis's data when its lease was found gone
    returned: int | None = None  # jobs that went back when its lease was closed


class Crew:
    def __init__(self, settings: WorkerSettings, board: Board, nursery: Nursery) -> None:
        self._settings, self._board, self._nursery = settings, board, nursery
        self.members: tuple[Member, ...] = ()  # replaced whole, because other threads read it
        self.wanted = settings.processes
        self._jobs_left = settings.max_jobs or math.inf
        self._next_start = 0.0

    def staff(self) -> None:
        """Starts the processes that are missing."""
        # A dead process's jobs go back first, so that its replacement finds them.
        if time.monotonic() < self._next_start or any(member.ending for member in self.members):
            return
        solos = [member for member in self.members if member.order.terms.solo]
        if self._board.notices.solo_wanted:
            self._board.notices.solo_wanted = False
            if not solos:
                self._start(solo=True)
        active = [m for m in self.members if not (m.order.terms.solo or m.cell.spoiled)]
        for _ in range(self.wanted - len(active)):
            self._start(solo=False)

    def supervise(self) -> None:
        now = time.monotonic()
        for member in self.members:
            if member.returned is not None:
                self._dismiss(member)
            elif member.ending:
                continue
            elif member.lost_lease_in == member.cell.epoch:
                self._kill(member, Cause.CRASHED, "its lease lapsed, and its jobs have gone to others")
            elif member.lost_lease_in is not None and not member.cell.spoiled:
                # Nobody else will run those jobs, so they may as well finish.
                log.warning("Redis has lost its data: replacing %s", member.order.terms.name)
                member.cell.spoiled = True
            elif now > member.cell.deadline + self._settings.stop_timeout + WATCHDOG_SLACK_SECONDS:
                self._kill(
                    member, Cause.OVERDUE, "its process was killed, because it could not be interrupted"
                )

    def kill_all(self) -> None:
        for member in self.members:
            if not member.ending:
                self._kill(member, Cause.INTERRUPTED, END_OF_GRACE.detail)

    def note_exit(self, exited: Exited) -> None:
        member = next(member for member in self.members if member.order.cell == exited.cell)
        member.ended_at = time.monotonic()
        if member.cell.clean_exit:
            member.ending = (Cause.UNSTARTED, "")
        elif member.killed_for:
            member.ending = member.killed_for
        else:
            member.ending = (Cause.CRASHED, describe_exit(exited.code))
            log.warning("Job process %s died: %s", member.order.terms.name, member.ending[1])
            if not member.cell.claimed:  # no job did it, so the next may die the same way
                self._next_start = member.ended_at + RESTART_PAUSE_SECONDS

    def write_off(self, detail: str) -> None:
        """For when the nursery has died, and will report no more exits."""
        for member in self.members:
            if not member.ending:
                self._kill(member, Cause.CRASHED, detail)
                member.ended_at, member.ending = time.monotonic(), member.killed_for

    def is_quiet(self, request: int) -> bool:
        return all(member.cell.quiet == request and not member.ending for member in self.members)

    def problem(self) -> str | None:
        for member in self.members:
            cell = member.cell
            silent = time.monotonic() - cell.pulse
            # A running job may rightly keep every other thread waiting. Its timeout covers that.
            if silent > WEDGED_SECONDS and not cell.running and not member.ending:
                return f"the claim loop of {member.order.terms.name} has not turned for {silent:.0f} s"
        return None

    def _start(self, *, solo: bool) -> None:
        settings = self._settings
        taken = {member.order.cell for member in self.members}
        index = next((i for i in range(len(self._board.cells)) if i not in taken), None)
        jobs_left = self._jobs_left - sum(member.cell.claimed for member in self.members)
        if index is None or jobs_left <= 0:
            return
        lease_id = secrets.token_hex(8)
        name = f"{settings.name or socket.gethostname()}-{lease_id[:8]}"
        if settings.name and all(member.order.terms.name != settings.name for member in self.members):
            name = settings.name
        terms = Terms(
            name=name,
            queues=settings.queues,
            slots=1 if solo else settings.concurrency,
            solo=solo,
            on_interrupt=settings.on_interrupt,
            max_crashes=settings.max_crashes,
            worker_ttl=settings.worker_ttl,
            resource=settings.resource,
            pool=settings.pool,
            pod=settings.pod,
        )
        allowance = min(jobs_left, settings.max_jobs_per_process or math.inf)
        order = Order(cell=index, lease_id=lease_id, terms=terms, allowance=allowance)
        cell = self._board.cells[index]
        cell.clear()
        cell.pulse = time.monotonic()
        self.members += (Member(order, cell),)
        self._nursery.order(order)

    def _kill(self, member: Member, cause: Cause, detail: str) -> None:
        if member.cell.pid and not member.killed_for:
            log.warning("Killing job process %s: %s", member.order.terms.name, detail)
            member.killed_for = (cause, detail)
            kill_group(member.cell.pid)

    def _dismiss(self, member: Member) -> None:
        self.members = tuple(other for other in self.members if other is not member)
        if member.returned:
            log.warning("Handed back %d jobs from %s", member.returned, member.order.terms.name)
        self._jobs_left -= member.cell.claimed
        if self._jobs_left <= 0:
            self.wanted = 0
        elif member.order.terms.solo:
            if self._settings.burst and (member.returned or member.cell.spoiled):
                self.wanted += 1  # the others may have left already
        elif member.cell.ran_out:
            self.wanted -= 1
