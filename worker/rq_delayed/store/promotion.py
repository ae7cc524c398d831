"""The timer's writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rq_delayed.store import keys
from rq_delayed.store.scripts import text
from rq_delayed.store.session import Session

# Redis serves nobody else while a script runs. This many take a few milliseconds.
PROMOTE_BATCH = 400


@dataclass(frozen=True)
class Promotion:
    promoted: int
    next_in: float  # seconds until the next due time, or the next whole second
    contested: list[str]  # queues left, for now, to a stock scheduler


def promote(session: Session, queues: Sequence[str], *, limit: int = PROMOTE_BATCH) -> Promotion:
    now, next_due, promoted, contested = session.run("promote", queues=queues, limit=limit)
    return Promotion(promoted, float(next_due) - float(now), [text(queue) for queue in contested])


def recover(session: Session, timer: str, queues: Sequence[str]) -> dict[str, int]:
    """Returns how many jobs went back from each worker whose lease had lapsed."""
    return {text(worker): jobs for worker, jobs in session.run("recover", name=timer, queues=queues)}


def sign_off(session: Session, timer: str, queues: Sequence[str]) -> None:
    session.run("timer_leave", name=timer, queues=queues)


def known_queues(session: Session) -> list[str]:
    members: Any = session.redis.smembers(keys.QUEUES)
    return sorted(text(key).removeprefix(keys.queue("")) for key in members)
