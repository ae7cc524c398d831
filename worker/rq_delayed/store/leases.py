"""The lease under which a job process holds jobs, and the turns that it takes."""

import hashlib
import json
import math
import os
import socket
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property, partial
from typing import Any, Literal

from redis import Redis, RedisError
from redis.exceptions import NoScriptError, OutOfMemoryError
from rq.version import VERSION

from rq_delayed.store import keys
from rq_delayed.store.claims import Claim, Verdict
from rq_delayed.store.commits import Answer, Request
from rq_delayed.store.scripts import run_loaded_script, run_script, text
from rq_delayed.store.session import Session

_ANSWERS = {answer.encode(): answer for answer in Answer}


class Cause(StrEnum):
    """Why a lease is closed. lib/hand_back.lua says what each means for its jobs."""

    UNSTARTED = "unstarted"
    INTERRUPTED = "interrupted"
    CRASHED = "crashed"
    OVERDUE = "overdue"
    LAPSED = "lapsed"


class Next(StrEnum):
    """What a turn tells the process to do about further jobs."""

    GONE = "gone"  # nothing: the lease is
    SUSPENDED = "suspended"
    CAPPED = "capped"  # look again soon: its version is on trial, and may start no more
    MORE = "more"  # take another turn when there is room
    WATCH = "watch"  # block on the queues, which are empty
    WAIT = "wait"  # block on the wake-up list, because another process watches the queues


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
    # For an operator that is newer than its pods.
    features: Sequence[str] = ("trial", "wait-for-code", "failure-ttl", "flow")

    @cached_property
    def queue_set(self) -> str:
        """Idle processes that serve the same queues share one watcher."""
        return hashlib.sha256(json.dumps(sorted(self.queues)).encode()).hexdigest()[:16]


@dataclass(slots=True)
class Turn:
    next: Next
    answers: list[Answer]  # one for each request
    rejections: list[bytes]  # the key at fault, for each answer that is REJECTED
    claims: list[Claim]
    suspects_wait: bool
    is_releasing: bool  # there are dependents left for the next turn to release
    stalled: list[str]  # queues that hold jobs which can't be claimed now
    missing: list[str]  # ids that led to no job
    gated: list[str]  # queues with rules or keys, whose jobs can become free to start with no push
    shut: list[str]  # those of them in which no new job could start either
    look_in: float  # seconds until time alone lets a job start
    due_in: float  # seconds until a scheduled job is due, for which the watcher waits itself


# Where the due time that the last turn gave lies, if it gave one.
Due = Literal["now", "later", False]


def _turn_number() -> int:
    """The clock, which orders the turns of all the processes that hold one lease after another."""
    return time.monotonic_ns() // 1000


class Lease:
    def __init__(
        self, session: Session, lease_id: str, terms: Terms, *, default_result_ttl: int = 500
    ) -> None:
        self.session, self.id, self.terms = session, lease_id, terms
        self._default_result_ttl = default_result_ttl
        self._turn = 0
        self._client: Redis | None = None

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

    def take_turn(
        self,
        *,
        requests: Sequence[Request] = (),
        want: int = 0,
        queues: Sequence[str] = (),
        was_waiting: bool = False,
        due: Due = False,
        known: Collection[str] | None = None,
        meanwhile: Callable[[], object] | None = None,
    ) -> Turn:
        """After an error, pass the same `requests` again, and all that is still held as `known`.

        `meanwhile` is called while Redis works on the turn, unless the request can't be sent.
        """
        self._turn = max(self._turn + 1, _turn_number())  # a user's test may have frozen the clock
        args = {
            "lease": self.id,
            "turn": self._turn,
            "requests": requests,
            "want": want,
            "queues": queues if want else (),
            "was_waiting": was_waiting,
            "due": due,
            "known": known is not None and list(known),
            "default_result_ttl": self._default_result_ttl,
        }
        then, now, answers, rejections, claims, suspects, is_releasing, stalled, missing, *flow, bad_keys = (
            self._on_own_connection(partial(self._run_turn, args, meanwhile))
        )
        self.session.note_bad_keys(bad_keys)
        started, (gated, shut, look_in, due_in) = float(now), flow
        return Turn(
            Next(then.decode()),
            [_ANSWERS[answer] for answer in answers] or [Answer.DISOWNED] * len(requests),
            rejections,
            [Claim(started, *claim) for claim in claims],
            bool(suspects),
            bool(is_releasing),
            list(map(text, stalled)),
            list(map(text, missing)),
            gated and list(map(text, gated)),
            shut and list(map(text, shut)),
            float(look_in) if look_in else math.inf,
            float(due_in) if due_in else math.inf,
        )

    def _run_turn(
        self, args: Mapping[str, object], meanwhile: Callable[[], object] | None, redis: Redis
    ) -> Any:
        try:
            return run_loaded_script(redis.connection, "turn", args, meanwhile)
        except (NoScriptError, OutOfMemoryError):  # both come before the script starts
            return self.session.run_even_if_full("turn", args, redis)

    def held(self) -> set[str]:
        return set(map(text, self._on_own_connection(lambda redis: redis.hkeys(keys.held(self.id)))))

    def _on_own_connection(self, call: Callable[[Redis], Any]) -> Any:
        """Taking one from the pool each time would be a tenth of a short job. For one thread at a time."""
        client = self._client = self._client or self.session.redis.client()
        try:
            return call(client)
        except RedisError:
            self.release_connection()  # the pool drops its idle connections after an error
            raise

    def release_connection(self) -> None:
        if client := self._client:
            self._client = None
            client.close()

    def owns(self, execution: str) -> bool:
        """For a job's own code, on a connection that the job's timeout may break at any point."""
        return bool(run_script(self.session.app_redis, "owns", {"lease": self.id, "execution": execution}))

    def store_verdict(self, execution: str, verdict: Verdict, *, give_up: bool) -> None:
        args = {"lease": self.id, "execution": execution, "give_up": give_up, "verdict": verdict.kind}
        detail = verdict.detail.encode(errors="backslashreplace")
        self.session.insist(
            lambda: self.session.run("verdict", **args, detail=detail, failed_tries=verdict.failed_tries)
        )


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
    reply = session.run("lease_vacate", id=lease_id, turn=_turn_number(), cause=cause, detail=detail)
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
