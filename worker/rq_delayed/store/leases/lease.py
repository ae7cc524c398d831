"""The lease under which a job process holds jobs."""

import hashlib
import json
import os
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property, partial
from typing import Any

from rq.version import VERSION

from rq_delayed.model.claims import Termination
from rq_delayed.store.leases.round_trips import Order, Reply, RoundTrips, round_trip_number
from rq_delayed.store.replies import read_reply
from rq_delayed.store.scripts import run_script
from rq_delayed.store.session import Session


class Cause(StrEnum):
    """Why a lease is closed. hand_back.lua says what each means for its jobs."""

    UNSTARTED = "unstarted"
    INTERRUPTED = "interrupted"
    CRASHED = "crashed"
    OVERDUE = "overdue"
    LAPSED = "lapsed"
    STOPPED = "stopped"
    KILLED = "killed"


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What a timer needs to know to recover a process's jobs, and an operator to count it.

    They are stored under these names, which other releases read.
    """

    name: str
    queues: Sequence[str]
    slots: int = 1
    solo: bool = False  # takes only suspects
    takes_suspects: bool = True
    supervisor: str = ""  # the same for all processes of one worker
    on_interrupt: str = "requeue"
    max_crashes: int = 3
    worker_ttl: int = 420
    resource: str = ""
    pool: str = ""
    pod: str = ""
    version: str = ""
    trial_failures: int = 0  # 0 if the version is not on trial
    wait_for_code: float = 0
    # During an upgrade, old timers and the old operator take a worker that lacks these for too old to serve.
    features: Sequence[str] = ("trial", "wait-for-code", "failure-ttl", "flow")

    @cached_property
    def queue_set(self) -> str:
        """Idle processes that serve the same queues share one watcher."""
        return hashlib.sha256(json.dumps(sorted(self.queues)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class StoredStop:
    lease: str
    execution: str


@dataclass(frozen=True)
class Renewal:
    epoch: float  # of Redis's data
    gone: list[str]  # leases
    stops: list[StoredStop]  # of jobs that still run
    deferring: list[str]  # leases that may hold executions whose records are deferred


@dataclass(frozen=True)
class Fate:
    id: str
    queue: str
    fate: str  # queued, failing, failed or dropped


@dataclass(frozen=True)
class HandBack:
    count: int  # of the jobs that went back, to run or to fail
    fates: list[Fate]  # in the order of their claims
    has_more: bool = False
    worker: str = ""


@dataclass(frozen=True)
class _Ownership:
    is_owned: bool


@dataclass(frozen=True)
class _Terminated:
    could_overlap: bool


class Lease:
    def __init__(
        self, session: Session, lease_id: str, terms: Terms, *, default_result_ttl: int = 500
    ) -> None:
        self.session, self.id, self.terms = session, lease_id, terms
        self.round_trips = RoundTrips(session, lease_id, default_result_ttl)

    def open(self, *, pid: int | None = None) -> float:
        """Returns the epoch of Redis's data. `pid` is the process that RQ shows as the worker."""
        registration = {
            "queues": ",".join(self.terms.queues),
            "pid": pid or os.getpid(),
            "hostname": socket.gethostname(),
            "ip_address": "unknown",
            "version": VERSION,
            "python_version": sys.version,
        }
        terms = asdict(self.terms) | {"line": self.terms.queue_set}
        stored = {"terms": json.dumps(terms), "registration": json.dumps(registration)}
        return self.session.ask(Renewal, "leases.open", id=self.id, **stored).epoch

    def round_trip(self, **order: Any) -> Reply:
        """Takes the fields of an `Order`, and waits for the reply."""
        self.round_trips.send(Order(**order))
        reply = self.round_trips.receive()
        assert reply
        return reply

    def owns(self, execution: str) -> bool:
        """For a job's own code, on a connection that the job's timeout may break at any point."""
        args = {"lease": self.id, "execution": execution}
        return read_reply(_Ownership, run_script(self.session.app_redis, "leases.owns", args)).is_owned

    def store_termination(self, execution: str, termination: Termination) -> bool:
        """Returns whether recording it could start a job that must not run beside this attempt."""
        why = asdict(termination) | {"detail": termination.detail.encode(errors="backslashreplace")}
        store = partial(
            self.session.ask, _Terminated, "leases.terminate", lease=self.id, execution=execution, **why
        )
        return self.session.insist(store).could_overlap


def renew_leases(
    session: Session,
    ids: Sequence[str],
    *,
    retired: str = "",
    problems: Mapping[str, str] | None = None,
    is_draining: bool = False,
) -> Renewal:
    news = {"retired": retired, "problems": problems or {}, "is_draining": is_draining}
    return session.ask(Renewal, "leases.renew", ids=ids, **news)


def beat_jobs(session: Session, lease_id: str) -> None:
    session.steps("leases.beat_jobs", id=lease_id)


def vacate_lease(session: Session, lease_id: str, cause: Cause, detail: str) -> HandBack:
    why = {"id": lease_id, "cause": cause, "detail": detail}
    return _in_steps(lambda: session.ask(HandBack, "leases.vacate", number=round_trip_number(), **why))


def close_lease(
    session: Session,
    lease_id: str,
    cause: Cause,
    detail: str,
    *,
    worker_stays: bool = False,
    is_draining: bool = False,
) -> HandBack:
    why = {"cause": cause, "detail": detail, "worker_stays": worker_stays, "is_draining": is_draining}
    return _in_steps(lambda: session.ask(HandBack, "leases.close", id=lease_id, **why))


def _in_steps(step: Callable[[], HandBack]) -> HandBack:
    steps = [step()]
    while steps[-1].has_more:
        steps.append(step())
    return HandBack(sum(each.count for each in steps), [fate for each in steps[::-1] for fate in each.fates])
