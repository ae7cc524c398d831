"""Deferred jobs that no parent will ever release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rq_delayed.model import keys
from rq_delayed.model.text import raw, text
from rq_delayed.store.errors import replies_of
from rq_delayed.store.session import Session

IDS_PER_CALL = 300
# Up to so many deferred jobs of a queue are all looked at. Past that, the count is from a sample.
MOST_COUNTED = 1000


@dataclass(frozen=True)
class _Found:
    done: int
    stranded: list[str]


def find_stranded(session: Session, ids: Sequence[str]) -> Iterator[str]:
    first = 0
    while first < len(ids):
        found = session.ask(_Found, "dependents.find_stranded", ids=ids[first : first + IDS_PER_CALL])
        yield from found.stranded
        first += found.done


def count_stranded(session: Session, queue: str, deferred: int) -> int:
    sample: Any = session.redis.zrandmember(raw(keys.deferred(queue)), MOST_COUNTED) if deferred else []
    found = sum(1 for _ in find_stranded(session, list(map(text, sample))))
    return found if deferred <= MOST_COUNTED else round(found * deferred / max(1, len(sample)))


def dependents_of(session: Session, ids: Sequence[str]) -> Iterator[str]:
    """The jobs that still wait for any of these."""
    reads = session.redis.pipeline(transaction=False)
    for job_id in ids:
        reads.scard(raw(keys.dependents(job_id)))
    for job_id, size in zip(ids, replies_of(reads), strict=True):
        cursor: int | None = None if size and not isinstance(size, Exception) else 0
        while cursor != 0:
            step: Any = session.redis.sscan(raw(keys.dependents(job_id)), cursor or 0, count=IDS_PER_CALL)
            cursor, children = step[0], list(map(text, step[1]))
            for child in children:
                reads.hget(raw(keys.job(child)), "status")
            statuses = zip(children, replies_of(reads), strict=True)
            yield from (child for child, status in statuses if status == b"deferred")
