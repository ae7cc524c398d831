"""Opens, changes and reads batches: see batch.lua."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress, groupby
from operator import attrgetter
from typing import Any, Literal

from redis import ResponseError

from rq_delayed.errors import BatchClosedError
from rq_delayed.model import keys
from rq_delayed.model.text import raw, text
from rq_delayed.store.jobs import changes, waiting
from rq_delayed.store.session import Session

BATCHES_PER_CALL = 100

State = Literal["open", "abandoned", "running", "canceling", "canceled", "failed", "finished"]

_REFUSALS = {
    "gone": "is not open yet, has expired, or is in another Redis: add its jobs inside its `with` block",
    "canceled": "has been canceled",
    "sealed": "is sealed, as its block has ended: now only one of its running members can add to it",
}


@dataclass(frozen=True)
class Counts:
    """How many of a batch's members are in each state."""

    total: int
    """All members, which is the sum of the other five counts."""
    pending: int
    """Members that wait, run, or will be retried."""
    finished: int
    """Members that have finished successfully."""
    failed: int
    """Members that have failed with no retry left, or were stopped."""
    canceled: int
    """Members that were canceled, or deleted with `rq-delayed delete`."""
    unknown: int
    """Members that vanished from Redis before their outcome was seen, as by their `ttl`."""


@dataclass(frozen=True, kw_only=True)
class BatchRecord:
    """Times are by Redis's clock."""

    id: str
    now: float
    queue: str
    description: str
    counts: Counts
    created: float
    open_until: float
    is_sealed: bool
    is_canceled: bool
    idle_since: float | None
    expires_at: float | None
    on_complete_job: str | None  # once it is enqueued
    on_success_job: str | None

    @property
    def state(self) -> State:
        counts = self.counts
        if self.is_canceled:
            return "canceling" if counts.pending else "canceled"
        if not self.is_sealed:
            return "open" if self.open_until > self.now else "abandoned"
        return "running" if counts.pending else "finished" if counts.finished == counts.total else "failed"


@dataclass(frozen=True)
class Member:
    id: str
    queue: str
    status: str


@dataclass(frozen=True)
class _Read:
    batches: list[BatchRecord]


@dataclass(frozen=True)
class _Changed:
    was_found: bool


@dataclass(frozen=True)
class _Scanned:
    cursor: int
    members: list[Member]


@dataclass(frozen=True)
class _Swept:
    has_more: bool
    has_found: bool


def open_batch(session: Session, batch_id: str, callbacks: Mapping[str, object], **settings: object) -> None:
    session.run("batches.open", id=batch_id, callbacks=callbacks, **settings)


def renew(session: Session, batch_id: str, seconds: float) -> None:
    session.run("batches.change", id=batch_id, lease=seconds)


def mark(session: Session, batch_id: str, how: Literal["sealed", "canceled"]) -> bool:
    """Returns whether there is such a batch."""
    return session.ask(_Changed, "batches.change", id=batch_id, mark=how).was_found


@contextmanager
def refusals_explained(joining: Mapping[str, Any]) -> Iterator[None]:
    """Around the adding of jobs, with the arguments that make them members, if they are."""
    try:
        yield
    except ResponseError as error:
        if not (found := re.search(r"batch refuses: (\w+)$", str(error))):  # as joining.lua words it
            raise
        batch = joining["batch"]
        if found[1] == "full":
            raise ValueError(f"a batch has at most {batch['most']:,} members") from None
        raise BatchClosedError(f"batch {batch['id']} {_REFUSALS[found[1]]}") from None


def read_batches(session: Session, ids: Sequence[str]) -> list[BatchRecord]:
    """Leaves out those that don't exist."""
    return [
        record
        for first in range(0, len(ids), BATCHES_PER_CALL)
        for record in session.ask(_Read, "batches.read", ids=ids[first : first + BATCHES_PER_CALL]).batches
    ]


def newest(session: Session, start: int, most: int) -> tuple[list[BatchRecord], int]:
    """Also returns how many there are."""
    reads: Any = session.redis.pipeline(transaction=False)
    ids, total = reads.zrevrange(keys.BATCHES, start, start + most - 1).zcard(keys.BATCHES).execute()
    return read_batches(session, list(map(text, ids))), total


def queues_of(session: Session, batch_id: str) -> list[str]:
    names: Any = session.redis.smembers(raw(keys.batch(batch_id, "queues")))
    return sorted(map(text, names))


def scan(session: Session, batch_id: str, state: Literal["pending", "failed"]) -> Iterator[list[Member]]:
    cursor = 0
    while True:
        step = session.ask(_Scanned, "batches.scan", id=batch_id, state=state, cursor=str(cursor))
        yield step.members
        if not (cursor := step.cursor):
            return


def requeue_failed(session: Session, batch_id: str) -> int:
    # All are found first, or one that failed again at once could be requeued twice.
    failed = {member for members in scan(session, batch_id, "failed") for member in members}
    return sum(changes.requeue(session, chunk) for chunk in _chunks("failed", list(failed)))


def cancel_members(session: Session, batch_id: str) -> int:
    """Those that have not started. The waiting ones go in their lists' order, which is quickest."""
    redis: Any = session.redis
    canceled, size = 0, changes.JOBS_PER_CHUNK
    for queue in queues_of(session, batch_id):
        ids = waiting.walk(waiting.waiting_places(redis, queue))
        for some in (ids[first : first + size] for first in range(0, len(ids), size)):
            are_members = redis.smismember(raw(keys.batch(batch_id, "pending")), list(map(raw, some)))
            if members := list(compress(some, are_members)):
                canceled += changes.cancel(session, changes.Chunk("waiting", queue, members))
    for step in scan(session, batch_id, "pending"):
        held = [member for member in step if member.status in ("scheduled", "deferred")]
        canceled += sum(changes.cancel(session, chunk) for chunk in _chunks("scheduled", held))
    return canceled


def sweep_all(session: Session) -> bool:
    """Returns whether that has changed anything."""
    step = session.ask(_Swept, "batches.sweep_all", is_first=True)
    has_found = step.has_found
    while step.has_more:
        step = session.ask(_Swept, "batches.sweep_all")
        has_found |= step.has_found
    return has_found


def _chunks(state: str, members: Sequence[Member]) -> Iterator[changes.Chunk]:
    for queue, of_queue in groupby(sorted(members, key=attrgetter("queue")), attrgetter("queue")):
        ids, size = [member.id for member in of_queue], changes.JOBS_PER_CHUNK
        yield from (
            changes.Chunk(state, queue, ids[first : first + size]) for first in range(0, len(ids), size)
        )
