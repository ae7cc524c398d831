"""Reads what a list shows of jobs. Nothing is unpickled, and no payload is read."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from redis import Redis

from rq_delayed.model.failures import function_in
from rq_delayed.model.text import text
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


class StoredRow(NamedTuple):
    """As job_rows.lua returns it. What the job lacks is empty."""

    id: str
    mark: bytes  # see lib/selection.lua
    description: bytes
    description_size: int
    score: bytes
    index_entry: bytes
    entered_at: bytes
    created_at: bytes
    ended_at: bytes
    worker: bytes
    pod: bytes
    version: bytes
    ran_by: bytes
    hand_backs: bytes
    stamp: bytes
    recorded_function: bytes

    @property
    def function(self) -> str | None:
        created_at, _, name = self.recorded_function.partition(b" ")
        return text(name) if name and created_at == self.created_at else function_in(text(self.description))

    @property
    def pod_and_version(self) -> tuple[str | None, str | None]:
        """Of its latest attempt."""
        if self.worker and self.worker != self.ran_by:  # a worker that records neither has run it since
            return None, None
        return text(self.pod) or None, text(self.version) or None


def read_rows(
    redis: Redis, state: str, queue: str, ids: Sequence[str], *, most_bytes: int = DESCRIPTION_BYTES
) -> Iterator[StoredRow]:
    args = {"state": state, "queue": queue, "time_field": TIME_FIELDS.get(state, "created_at")}
    first = 0
    while batch := ids[first : first + ROWS_PER_CALL]:
        rows = run_script(redis, "job_rows", {**args, "ids": batch, "most_bytes": most_bytes})
        yield from (StoredRow(job_id, *row) for job_id, row in zip(batch, rows, strict=False))
        first += len(rows)


def as_time(stored: bytes | None) -> datetime | None:
    """From RQ's text."""
    try:
        return datetime.fromisoformat(text(stored or b"")).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
