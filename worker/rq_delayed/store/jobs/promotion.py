"""Moves jobs onto their queues when they are due."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from rq_delayed.model import keys
from rq_delayed.model.text import text
from rq_delayed.rq_adapter.versions import LOCK_HOLDS_A_PID
from rq_delayed.store.replies import Step
from rq_delayed.store.session import Session

# Redis serves nobody else while a script runs. This many take a few milliseconds.
PROMOTE_BATCH = 400


@dataclass(frozen=True)
class Promotion:
    now: float  # by Redis's clock
    promoted: int
    next_due: float  # or the next whole second, if that is sooner
    next_firing: int | None  # when a stored schedule of these queues is next due, in milliseconds
    contested: list[str]  # queues left, for now, to a stock scheduler
    missing: list[str]  # ids that led to no job

    @property
    def next_in(self) -> float:
        return self.next_due - self.now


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
    if LOCK_HOLDS_A_PID:
        args["lock_as_pid"] = True
    if scheduler:
        args["scheduler"] = list(chain.from_iterable(scheduler.items()))
    # It only moves ids, and a backlog frees memory once it runs.
    return session.read(Promotion, session.run_even_if_full("jobs.promote", args))


def sign_off(session: Session, timer: str, queues: Sequence[str]) -> None:
    session.run("jobs.sign_off", name=timer, queues=queues)


def find_deleted_queues(session: Session, cursor: int) -> int:
    """Returns the cursor for the next step."""
    return session.ask(Step, "jobs.find_deleted_queues", cursor=str(cursor)).cursor


def known_queues(session: Session) -> list[str]:
    members: Any = session.redis.smembers(keys.QUEUES)
    return sorted(text(key).removeprefix(keys.queue("")) for key in members)
