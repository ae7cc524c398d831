"""Moves jobs onto their queues: when they are due, and when their worker has died."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from rq_delayed.model import keys
from rq_delayed.model.text import text
from rq_delayed.store.leases.lease import HandBack
from rq_delayed.store.session import Session

# Redis serves nobody else while a script runs. This many take a few milliseconds.
PROMOTE_BATCH = 400


@dataclass(frozen=True)
class Promotion:
    now: float  # by Redis's clock
    promoted: int
    next_due: float  # or the next whole second, if that is sooner
    contested: list[str]  # queues left, for now, to a stock scheduler
    missing: list[str]  # ids that led to no job

    @property
    def next_in(self) -> float:
        return self.next_due - self.now


@dataclass(frozen=True)
class Recovery:
    jobs_by_worker: dict[str, HandBack]  # what went back from each worker whose lease had lapsed
    is_releasing: bool  # there are dependents left to release
    has_lapsed_left: bool  # leases, whose workers still get time to renew them


def promote(
    session: Session,
    queues: Sequence[str],
    *,
    limit: int = PROMOTE_BATCH,
    all_locks: bool = True,
    scheduler: Mapping[str, str] | None = None,
) -> Promotion:
    """`scheduler` is stored as RQ's record of the holder of the locks."""
    args: dict[str, object] = {"queues": queues, "limit": limit, "all_locks": all_locks}
    if scheduler:
        args["scheduler"] = list(chain.from_iterable(scheduler.items()))
    # It only moves ids, and a backlog that keeps no results frees memory once it runs.
    now, next_due, promoted, contested, missing, bad_keys = session.run_even_if_full("promote", args)
    session.note_bad_keys(bad_keys)
    return Promotion(
        float(now), promoted, float(next_due), list(map(text, contested)), list(map(text, missing))
    )


def recover(session: Session, timer: str | None, queues: Sequence[str]) -> Recovery:
    """With no `timer`, the caller is a worker, which stands in only while no timer is alive."""
    closed, is_releasing, lapsed, bad_keys = session.run("recover", name=timer or False, queues=queues)
    session.note_bad_keys(bad_keys)
    jobs_by_worker = {text(worker): HandBack.read(*jobs) for worker, *jobs in closed}
    return Recovery(jobs_by_worker, bool(is_releasing), bool(lapsed))


def sign_off(session: Session, timer: str, queues: Sequence[str]) -> None:
    session.run("timer_leave", name=timer, queues=queues)


def known_queues(session: Session) -> list[str]:
    members: Any = session.redis.smembers(keys.QUEUES)
    return sorted(text(key).removeprefix(keys.queue("")) for key in members)
