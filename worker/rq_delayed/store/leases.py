"""A job process's lease, and the turns that it takes under it."""

import hashlib
import json
import os
import socket
import sys
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property

from rq.version import VERSION

from rq_delayed.store.claims import Claim, Success, Verdict
from rq_delayed.store.scripts import text
from rq_delayed.store.session import Session


class Cause(StrEnum):
    """Why a lease is closed. lib/hand_back.lua says what each means for its jobs."""

    UNSTARTED = "unstarted"
    INTERRUPTED = "interrupted"
    CRASHED = "crashed"
    OVERDUE = "overdue"


class State(StrEnum):
    GONE = "gone"
    SUSPENDED = "suspended"
    MORE = "more"
    WATCH = "watch"
    WAIT = "wait"


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What a timer needs to know to recover a process's jobs, and an operator to count it."""

    name: str
    queues: Sequence[str]
    slots: int = 1
    solo: bool = False  # takes only jobs that must run alone
    on_interrupt: str = "requeue"
    max_crashes: int = 3
    worker_ttl: int = 420
    resource: str = ""
    pool: str = ""
    pod: str = ""

    @cached_property
    def line(self) -> str:
        """Idle processes that serve the same queues wait in one line."""
        return hashlib.sha256(json.dumps(sorted(self.queues)).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Turn:
    state: State
    claims: list[Claim]
    with_dependents: list[str]  # successes that were not recorded, because RQ's code must do it
    unwanted: list[str]  # successes of jobs that were canceled or deleted meanwhile
    suspects_wait: bool


class Lease:
    def __init__(self, session: Session, lease_id: str, terms: Terms) -> None:
        self.session, self.id, self.terms = session, lease_id, terms
        self._turn = 0

    def open(self) -> float:
        """Returns the epoch of Redis's data."""
        registration = {
            "queues": ",".join(self.terms.queues),
            "pid": os.getpid(),
            "hostname": socket.gethostname(),
            "ip_address": "unknown",
            "version": VERSION,
            "python_version": sys.version,
        }
        terms = asdict(self.terms) | {"line": self.terms.line, "registration": registration}
        return float(self.session.run("lease_open", id=self.id, terms=json.dumps(terms)))

    def exchange(
        self,
        *,
        want: int,
        queues: Sequence[str],
        finished: Sequence[Success] = (),
        was_waiting: bool = False,
        known: Collection[str] | None = None,
    ) -> Turn:
        """After an error, pass the same `finished` again, and all that is still held as `known`."""
        self._turn += 1
        state, now, claims, with_dependents, unwanted, suspects = self.session.run(
            "exchange",
            lease=self.id,
            turn=self._turn,
            want=want,
            queues=queues,
            finished=finished,
            was_waiting=was_waiting,
            known=known is not None and list(known),
        )
        started = float(now)
        return Turn(
            State(state.decode()),
            [Claim(started, *claim) for claim in claims],
            [text(execution) for execution in with_dependents],
            [text(execution) for execution in unwanted],
            bool(suspects),
        )

    def give_up(self, execution: str, verdict: Verdict) -> None:
        args = {"lease": self.id, "execution": execution, "verdict": verdict.kind, "detail": verdict.detail}
        self.session.insist_on("give_up", args)


def renew_leases(
    session: Session, ids: Sequence[str], *, retired: str = "", beat_jobs: bool = False
) -> tuple[float, list[str]]:
    """Returns the epoch of Redis's data, and the leases that are gone."""
    epoch, gone = session.run("lease_renew", ids=ids, retired=retired, beat_jobs=beat_jobs)
    return float(epoch), [text(lease_id) for lease_id in gone]


def close_lease(session: Session, lease_id: str, cause: Cause, detail: str) -> int:
    """Returns how many jobs went back."""
    return int(session.run("lease_close", id=lease_id, cause=cause, detail=detail))
