"""Reads what a list shows of jobs. Nothing is unpickled, and of a payload at most the start is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from redis import Redis

from rq_delayed.model.calls import HEAD_BYTES, stored_function
from rq_delayed.model.text import text
from rq_delayed.store.jobs.scheduling import due_of
from rq_delayed.store.replies import read_reply
from rq_delayed.store.scripts import run_script

ROWS_PER_CALL = 100
DESCRIPTION_BYTES = 1000
# The field that says when a job entered a state.
TIME_FIELDS = {
    "waiting": "enqueued_at",
    "running": "started_at",
    "finished": "ended_at",
    "failed": "ended_at",
}
# A job in these states has no such field, but its registry has the time.
TIME_IS_SCORE = ("scheduled", "canceled")


class Entry(NamedTuple):
    """A job as one queue lists it."""

    queue: str
    id: str


@dataclass(slots=True)
class StoredRow:
    """What the job lacks is empty."""

    id: str
    queue: str
    state: str
    mark: str  # see `mark_of` in job.lua
    description: bytes
    description_size: int
    score: bytes
    index_entry: bytes
    entered_at: bytes
    created_at: bytes
    ended_at: bytes
    worker: str
    batch: str
    pod: str  # of its latest attempt, like the version
    version: str
    hand_backs: int
    recorded_function: str
    data_head: bytes  # if only that can name the function

    @property
    def entry(self) -> Entry:
        return Entry(self.queue, self.id)

    @property
    def time(self) -> datetime | None:
        """When it is due, or entered its state. Lists show this, and their order and filters go by it."""
        if self.state in TIME_IS_SCORE and self.score:
            return due_of(float(self.score))
        return as_time(self.entered_at) or as_time(self.created_at)

    @property
    def seconds(self) -> float:
        return time.timestamp() if (time := self.time) else 0

    @property
    def function(self) -> str | None:
        return self.recorded_function or stored_function(text(self.description), self.data_head)


@dataclass(frozen=True)
class _Rows:
    rows: list[StoredRow]


def read_rows(
    redis: Redis, state: str, entries: Sequence[Entry], *, most_bytes: int = DESCRIPTION_BYTES
) -> Iterator[StoredRow]:
    args = {"state": state, "time_field": TIME_FIELDS.get(state, "created_at")}
    sizes = {"most_bytes": most_bytes, "head_bytes": HEAD_BYTES}
    first = 0
    while batch := entries[first : first + ROWS_PER_CALL]:
        reply = run_script(redis, "jobs.read_rows", {**args, **sizes, "entries": batch})
        rows = read_reply(_Rows, reply).rows
        yield from rows
        first += len(rows)


def as_time(stored: bytes | None) -> datetime | None:
    """From RQ's text."""
    try:
        return datetime.fromisoformat(text(stored or b"")).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
