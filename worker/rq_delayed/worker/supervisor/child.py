"""One job process, as its supervisor sees it."""

import logging
import signal
import time
from enum import Enum, auto

from rq_delayed.store.leases import Cause
from rq_delayed.worker.fork_server import kill_group
from rq_delayed.worker.shared import Order, Phase, Report

log = logging.getLogger(__name__)

LIKELY_CAUSES = {
    signal.SIGKILL: "most likely for running out of memory",
    signal.SIGSEGV: "most likely by a bug in native code or a stack overflow",
    signal.SIGBUS: "most likely by a bug in native code or a full /dev/shm",
    signal.SIGABRT: "most likely by a failed assertion in native code",
}


class ChildState(Enum):
    STARTING = auto()
    SERVING = auto()  # its lease is open
    FINISHING = auto()  # it claims no more, and has been replaced
    KILLED = auto()
    EXITED = auto()  # its lease is yet to be closed, which hands its jobs back


_MOVES = {
    ChildState.STARTING: {ChildState.SERVING, ChildState.KILLED, ChildState.EXITED},
    ChildState.SERVING: {ChildState.FINISHING, ChildState.KILLED, ChildState.EXITED},
    ChildState.FINISHING: {ChildState.KILLED, ChildState.EXITED},
    ChildState.KILLED: {ChildState.EXITED},
}


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"its process exited with code {code}, most likely by a call of os._exit"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    cause = next((f", {cause}" for signum, cause in LIKELY_CAUSES.items() if signum == -code), "")
    return f"its process was killed by {name}{cause}"


class Child:
    def __init__(self, order: Order, report: Report) -> None:
        self.order, self.report, self.name = order, report, order.terms.name
        self.state, self.since = ChildState.STARTING, time.monotonic()
        self.cause, self.detail = Cause.UNSTARTED, ""  # what its lease will be closed with

    def can_move(self, state: ChildState) -> bool:
        return state in _MOVES.get(self.state, ())

    def move(self, state: ChildState) -> None:
        assert self.can_move(state), f"a job process can't go from {self.state} to {state}"
        self.state, self.since = state, time.monotonic()

    def follow_report(self) -> None:
        if self.report.epoch and self.state is ChildState.STARTING:
            self.move(ChildState.SERVING)
        if self.report.phase in (Phase.FINISHING, Phase.UNFIT) and self.state is ChildState.SERVING:
            self.move(ChildState.FINISHING)

    def kill(self, cause: Cause, detail: str) -> None:
        if self.report.pid and self.can_move(ChildState.KILLED):
            log.warning("Killing job process %s: %s", self.name, detail)
            self.cause, self.detail = cause, detail
            self.move(ChildState.KILLED)
            kill_group(self.report.pid)

    def note_exit(self, code: int) -> None:
        # One that has said its last word holds only what it never started, or what it was interrupted in.
        if self.report.phase >= Phase.DONE:
            self.cause, self.detail = Cause.UNSTARTED, ""
        elif self.state is not ChildState.KILLED:
            self.cause, self.detail = Cause.CRASHED, describe_exit(code)
            log.warning("Job process %s died: %s", self.name, self.detail)
        self.move(ChildState.EXITED)
