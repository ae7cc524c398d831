"""One look at a Redis: its time, its queues, and their jobs as rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from rq_delayed.admin.listings import ANY_SCORE, STATES, Listing, SortedListing, WaitingListing
from rq_delayed.model import words
from rq_delayed.model.calls import with_class
from rq_delayed.model.failures import STOPPED
from rq_delayed.model.masking import mask_description, mask_text
from rq_delayed.model.text import text
from rq_delayed.store.failures.index import QueueIndex, read_failures, read_indexes, split_entry
from rq_delayed.store.health.roster import has_timer, read_timers
from rq_delayed.store.jobs.places import STATE_OF_PLACE, Location, count_by_state, locate
from rq_delayed.store.jobs.promotion import known_queues
from rq_delayed.store.jobs.rows import Entry, StoredRow, read_rows
from rq_delayed.store.session import Session


@dataclass(frozen=True)
class JobRow:
    id: str
    state: str
    shown_state: str  # the same, but a job that was stopped by hand is listed among the failed ones
    queue: str
    time: datetime | None  # when it is due, or entered this state
    hand_backs: int
    pod: str | None  # of its latest attempt
    version: str | None
    description: str
    function: str | None
    worker: str | None  # these two are for a running job
    running_seconds: float | None
    error: str | None  # and these for a failed one
    group: str | None
    mark: str  # changes when the job starts or ends


class Inspector:
    def __init__(self, session: Session, *, hides_arguments: bool = False) -> None:
        self.session, self.hides_arguments = session, hides_arguments
        self.redis: Any = session.redis
        seconds, microseconds = self.redis.time()
        self.now: float = seconds + microseconds / 1e6
        self._indexes: dict[str, QueueIndex] = {}

    @cached_property
    def queues(self) -> list[str]:
        return known_queues(self.session)

    def listing(
        self, state: str, queue: str, group: str | None = None, scores: tuple[float, float] = ANY_SCORE
    ) -> Listing:
        if state == "waiting":
            return WaitingListing(self.redis, state, queue)
        return SortedListing(self.redis, state, queue, self.now, group, scores)

    def counts(self, queues: Sequence[str]) -> dict[str, dict[str, int]]:
        """By queue and state."""
        counts = count_by_state(self.session, list(dict.fromkeys(queues)), STATES)
        return {queue: {state: counts[state].get(queue, 0) for state in STATES} for queue in queues}

    def totals(self, queues: Sequence[str]) -> dict[str, int]:
        """By state."""
        return {
            state: sum(each.values()) for state, each in count_by_state(self.session, queues, STATES).items()
        }

    def indexes(self, queues: Sequence[str]) -> dict[str, QueueIndex]:
        """Of their failures. Each is read once."""
        self._indexes |= read_indexes(self.redis, [queue for queue in queues if queue not in self._indexes])
        return {queue: self._indexes[queue] for queue in queues}

    def read(self, state: str, entries: Sequence[Entry]) -> list[StoredRow]:
        return list(read_rows(self.redis, state, entries))

    def errors_of(self, rows: Sequence[StoredRow]) -> list[tuple[str, str]]:
        """For failed jobs, each one's group and its error's line."""
        entries = [split_entry(row.index_entry) for row in rows]
        known = [
            (group, line) if group and at == row.ended_at else None
            for row, (group, at, line) in zip(rows, entries, strict=True)
        ]
        unknown = [row for row, error in zip(rows, known, strict=True) if not error]
        read = ((each.group, each.line) for each in (read_failures(self.redis, unknown) if unknown else ()))
        return [error or next(read) for error in known]

    def rows(self, state: str, queue: str, ids: Sequence[str]) -> list[JobRow]:
        return self.show(state, self.read(state, [Entry(queue, each) for each in ids]))

    def show(self, state: str, rows: Sequence[StoredRow]) -> list[JobRow]:
        errors = self.errors_of(rows) if state == "failed" else [None] * len(rows)
        return [self._row(row, error) for row, error in zip(rows, errors, strict=True)]

    def locate(self, job_id: str) -> tuple[str, str, str] | None:
        """Its queue, its state, and RQ's word for its status."""
        found = locate(self.session, job_id)
        return (found.queue, state_of(found), found.status) if found else None

    def has_scheduler(self, queue: str) -> bool:
        return has_timer(self.redis, queue)

    def timers(self) -> list[str]:
        return read_timers(self.redis, self.now)

    def _row(self, row: StoredRow, error: tuple[str, str] | None) -> JobRow:
        state, time = row.state, row.time
        description = text(row.description) + ("…" if row.description_size > len(row.description) else "")
        is_running, function = state == "running", row.function
        return JobRow(
            id=row.id,
            state=state,
            shown_state=STOPPED if error and error[1] == STOPPED else state,
            queue=row.queue,
            time=time,
            hand_backs=row.hand_backs,
            pod=row.pod or None,
            version=row.version or None,
            description=mask_description(
                with_class(description, function), function, hides_arguments=self.hides_arguments
            ),
            function=function,
            worker=row.worker or None if is_running else None,
            running_seconds=round(max(0, self.now - time.timestamp()), 3) if is_running and time else None,
            error=mask_text(error[1]) if error else None,
            group=error[0] if error else None,
            mark=row.mark,
        )


def state_of(job: Location) -> str:
    """A producer's late `save()` writes an old status back, so that counts only for a job in no place."""
    if job.place:
        return STATE_OF_PLACE[job.place]
    state = "failed" if job.status == "stopped" else words.state(job.status)
    return state if state in STATES else "waiting"


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
