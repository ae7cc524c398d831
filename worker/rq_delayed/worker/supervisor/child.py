"""One job process, as its supervisor sees it."""

import logging
import signal
import time
from collections import deque
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection

from rq_delayed.model.claims import Termination
from rq_delayed.store.leases.lease import Cause
from rq_delayed.worker.background.subprocesses import send_signal, started_by
from rq_delayed.worker.forking import kill_group
from rq_delayed.worker.shared import STOP_SIGNAL, Assignment, Phase, Report
from rq_delayed.worker.stops import Stop

log = logging.getLogger(__name__)

KILLED_BECAUSE = "its process was killed, because "
LIKELY_CAUSES = {
    signal.SIGKILL: "most likely for running out of memory",
    signal.SIGSEGV: "most likely by a bug in native code or a stack overflow",
    signal.SIGBUS: "most likely by a bug in native code or a full /dev/shm",
    signal.SIGABRT: "most likely by a failed assertion in native code",
}


class ChildState(Enum):
    SPARE = auto()  # forked ahead, and waiting for an assignment
    STARTING = auto()  # entering its lifespans, and opening its lease
    SERVING = auto()
    LEAVING = auto()  # it runs no more jobs: only its lifespans' ends and its exit handlers
    KILLED = auto()


_MOVES = {
    ChildState.SPARE: {ChildState.STARTING},
    ChildState.STARTING: {ChildState.SERVING, ChildState.LEAVING, ChildState.KILLED},
    ChildState.SERVING: {ChildState.LEAVING, ChildState.KILLED},
    ChildState.LEAVING: {ChildState.KILLED},
}


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"its process exited with code {code}, most likely by a call of os._exit"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    cause = next((f", {cause}" for signum, cause in LIKELY_CAUSES.items() if signum == -code), "")
    return f"its process was killed by {name}{cause}"


def _kill(pids: list[int]) -> None:
    subprocesses = [each for pid in pids for each in started_by(pid)]
    for pid in pids:
        kill_group(pid)
    send_signal(subprocesses, signal.SIGKILL)


class Child:
    def __init__(self, index: int, report: Report, channel: Connection) -> None:
        self.index, self.report, self._channel = index, report, channel
        self.name, self.only_terminated = "(spare)", False
        self.state, self.since = ChildState.SPARE, time.monotonic()
        self.cause, self.detail = Cause.UNSTARTED, ""  # why its jobs go back, once it has exited
        self._stops: deque[tuple[Stop, float]] = deque()  # and when each came
        # The names of a job that has been told to unwind, why, and by when it must have begun to.
        self._unwinding: tuple[tuple[int, ...], Termination, float] | None = None
        self._signalled_deadline = 0.0
        self._killed_job: tuple[tuple[int, ...], Termination] | None = None  # its names, and why

    @property
    def seconds_in_state(self) -> float:
        return time.monotonic() - self.since

    @property
    def has_own_job(self) -> bool:
        """One that has a process to itself."""
        return all(self.report.job_names)

    @property
    def jobs_started(self) -> int:
        return 0 if self.only_terminated else int(self.report.claimed)

    def start(self, assignment: Assignment) -> None:
        self.name, self.only_terminated = assignment.terms.name, assignment.only_terminated
        self._move(ChildState.STARTING)
        self.send(assignment)

    def send(self, message: Assignment | Stop) -> None:
        with suppress(OSError):  # the fork server will tell of its exit
            self._channel.send(message)

    def stop_own_job_soon(self, stop: Stop) -> None:
        """From any thread."""
        self._stops.append((stop, time.monotonic()))

    def carry_out_stops(self, *, kills: bool, stop_timeout: float) -> None:
        """A stop can overtake the reply to its job's claim, so it waits for the claim loop to run again."""
        while self._stops:
            (stop, came_at), names = self._stops[0], tuple(self.report.job_names)
            if self.report.looped_at <= came_at and not all(names):
                return
            self._stops.popleft()
            if not (all(names) and stop.is_for(names)) or came_at < self.report.claimed_at:
                continue
            if kills:
                self._kill_job(names, stop.termination)
            else:
                self.report.put_stop(stop.termination, names[-1])
                self._unwinding = self._unwinding or (
                    names,
                    stop.termination,
                    time.monotonic() + stop_timeout,
                )
        if self._unwinding:
            names, termination, kill_at = self._unwinding
            if tuple(self.report.job_names) != names or self.report.is_stopping:
                self._unwinding = None
            elif time.monotonic() > kill_at:  # it holds the GIL, or is in a callback
                self._kill_job(names, termination)

    def _kill_job(self, names: tuple[int, ...], termination: Termination) -> None:
        """Only its work horse, as the job process may have gone on to the next job at any moment."""
        pid = self.report.job_pid or self.report.pid
        if tuple(self.report.job_names) == names and self._killed_job != (names, termination):
            log.warning("Killing job process %s: %s", self.name, termination.detail)
            self._killed_job = names, termination
            _kill([pid])

    def signal_timeout(self) -> None:
        """A work horse may have no thread that would notice it."""
        deadline, pid = self.report.deadline, self.report.job_pid
        if pid and self._signalled_deadline != deadline <= time.monotonic():
            self._signalled_deadline = deadline
            send_signal([pid], STOP_SIGNAL)

    def follow_report(self) -> None:
        if self.report.phase >= Phase.DONE and self._can_move(ChildState.LEAVING):
            self._move(ChildState.LEAVING)
        elif self.report.epoch and self._can_move(ChildState.SERVING):
            self._move(ChildState.SERVING)

    def kill(self, cause: Cause, detail: str) -> None:
        if self.report.pid and self._can_move(ChildState.KILLED):
            log.warning("Killing job process %s: %s", self.name, detail.removeprefix(KILLED_BECAUSE))
            self.cause, self.detail = cause, detail
            self._move(ChildState.KILLED)
            _kill(self.report.pids)

    def note_exit(self, code: int) -> None:
        # One that has reported its last phase holds only jobs that it never started, or interrupted.
        if self.report.phase >= Phase.DONE:
            self.cause, self.detail = Cause.UNSTARTED, ""
        elif self._killed_job and self._killed_job[0] == tuple(self.report.job_names):
            self.cause, self.detail = Cause(self._killed_job[1].kind), self._killed_job[1].detail
        elif self.state is not ChildState.KILLED:
            code = self.report.job_exit_code if self.report.has_job_died else code
            self.cause, self.detail = Cause.CRASHED, describe_exit(code)
            log.warning("Job process %s died: %s", self.name, self.detail)
            if self.state is ChildState.STARTING and self.report.phase == Phase.STARTING:
                self.report.fail(f"a job process died as it started: {self.detail}")

    def _can_move(self, state: ChildState) -> bool:
        return state in _MOVES.get(self.state, ())

    def _move(self, state: ChildState) -> None:
        assert self._can_move(state), f"a job process can't go from {self.state} to {state}"
        self.state, self.since = state, time.monotonic()
