"""The lease under which a job process holds jobs."""

import hashlib
import json
import os
import socket
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property, partial
from typing import Any

from rq.version import VERSION

from rq_delayed.model.claims import Termination
from rq_delayed.model.text import text
from rq_delayed.store.leases.round_trips import Order, Reply, RoundTrips, round_trip_number
from rq_delayed.store.scripts import run_script
from rq_delayed.store.session import Session


class Cause(StrEnum):
    """Why a lease is closed. lib/hand_back.lua says what each means for its jobs."""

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
    # The last release's timers and operator take a worker that lacks these for too old to serve.
    features: Sequence[str] = ("trial", "wait-for-code", "failure-ttl", "flow")

    @cached_property
    def queue_set(self) -> str:
        """Idle processes that serve the same queues share one watcher."""
        return hashlib.sha256(json.dumps(sorted(self.queues)).encode()).hexdigest()[:16]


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
        return float(self.session.run("lease_open", id=self.id, **stored))

    def round_trip(self, **order: Any) -> Reply:
        """Takes the fields of an `Order`, and waits for the reply."""
        self.round_trips.send(Order(**order))
        turn = self.round_trips.receive()
        assert turn
        return turn

    def owns(self, execution: str) -> bool:
        """For a job's own code, on a connection that the job's timeout may break at any point."""
        return bool(run_script(self.session.app_redis, "owns", {"lease": self.id, "execution": execution}))

    def store_termination(self, execution: str, termination: Termination) -> bool:
        """Returns whether recording it could start a job that must not run beside this attempt."""
        detail = termination.detail.encode(errors="backslashreplace")
        args = {"lease": self.id, "execution": execution, "verdict": termination.kind, "detail": detail}
        store = partial(self.session.run, "verdict", **args, failed_tries=termination.failed_tries)
        return bool(self.session.insist(store))


def renew_leases(
    session: Session,
    ids: Sequence[str],
    *,
    retired: str = "",
    problems: Mapping[str, str] | None = None,
    beat_jobs: bool = False,
    is_draining: bool = False,
) -> tuple[float, list[str]]:
    """Returns the epoch of Redis's data, and the leases that are gone."""
    epoch, gone = session.run(
        "lease_renew",
        ids=ids,
        retired=retired,
        problems=problems or {},
        beat_jobs=beat_jobs,
        is_draining=is_draining,
    )
    return float(epoch), [text(lease_id) for lease_id in gone]


@dataclass(frozen=True)
class HandBack:
    count: int  # of the jobs that went back, to run or to fail
    fates: list[tuple[str, str, str]]  # id, queue, and queued, failing, failed or dropped; by order of claim

    @classmethod
    def read(cls, count: int, fates: list[list[bytes]]) -> "HandBack":
        return cls(count, [(text(job_id), text(queue), text(fate)) for job_id, queue, fate in fates[::-1]])


def vacate_lease(session: Session, lease_id: str, cause: Cause, detail: str) -> HandBack:
    reply = session.run("lease_vacate", id=lease_id, turn=round_trip_number(), cause=cause, detail=detail)
    return HandBack.read(*reply)


def close_lease(
    session: Session,
    lease_id: str,
    cause: Cause,
    detail: str,
    *,
    worker_stays: bool = False,
    is_draining: bool = False,
) -> HandBack:
    circumstances = {"worker_stays": worker_stays, "is_draining": is_draining}
    return HandBack.read(
        *session.run("lease_close", id=lease_id, cause=cause, detail=detail, **circumstances)
    )
