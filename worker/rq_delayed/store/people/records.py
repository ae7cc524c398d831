"""The recent changes, and the console's visits that have been signed out."""

from datetime import timedelta
from typing import Any

from rq_delayed.model import keys
from rq_delayed.store.session import Session

MOST_CHANGES, CHANGES_KEPT_FOR = 1000, timedelta(days=90)
MOST_SIGN_OUTS = 100_000


def add_change(session: Session, document: str, *, replaces: str | None = None) -> None:
    earlier = {"replaces": replaces} if replaces else {}
    _note(session, keys.CHANGES, document, MOST_CHANGES, CHANGES_KEPT_FOR, **earlier)


def newest_changes(session: Session, start: int, most: int) -> tuple[list[tuple[bytes, float]], int]:
    """Each with its time. Also returns how many there are."""
    reads: Any = session.redis.pipeline(transaction=False)
    reads.zrevrange(keys.CHANGES, start, start + min(most, MOST_CHANGES) - 1, withscores=True)
    found, total = reads.zcard(keys.CHANGES).execute()
    return found, total


def add_sign_out(session: Session, visit: str, kept_for: timedelta) -> None:
    _note(session, keys.SIGN_OUTS, visit, MOST_SIGN_OUTS, kept_for)


def is_signed_out(session: Session, visit: str) -> bool:
    return session.redis.zscore(keys.SIGN_OUTS, visit) is not None


def _note(session: Session, key: str, member: str, most: int, kept_for: timedelta, **more: str) -> None:
    seconds = round(kept_for.total_seconds())
    session.run("people.note", key=key, member=member, most=most, seconds=seconds, **more)
