"""Finds the few queues and schedules, among any number, that show a sign of trouble."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from rq_delayed.store.session import Session

QUEUES_PER_CALL = 500
# At deferred jobs and their parents, over all queues.
LOOKS = 5000
# In an outage every queue has the same symptom, and reading them all would tell nothing more.
MOST_ALIKE = 200


@dataclass(frozen=True)
class Outcomes:
    finished: int
    failed: int  # for good, and still kept
    failed_attempts: int


@dataclass(frozen=True)
class Symptoms:
    """A figure is there only if it is a sign of trouble."""

    queue: str
    has_timer: bool
    is_scaled: bool  # an operator starts its workers
    waiting: int  # with no worker, or for long
    oldest: str  # the `enqueued_at` of about the oldest of those
    held_by: str
    scheduled: int  # with no timer, or overdue, like the next
    schedules: int
    late: float  # seconds
    abandoned: int
    deferred: int  # among which some are stranded
    outcomes: Outcomes | None  # if any has failed


@dataclass(frozen=True)
class Missed:
    name: str
    queue: str
    missed: int  # since ever
    at: float


@dataclass(frozen=True)
class _Room:
    no_workers: int
    long_waits: int
    overdue: int
    failing: int


@dataclass(frozen=True)
class _Surveyed:
    queues: list[Symptoms]
    room: _Room


@dataclass(frozen=True)
class _Read:
    schedules: list[Missed]


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    failures_since: float
    waited_since: float
    overdue_seconds: float


def survey(
    session: Session, queues: Sequence[str], served: Collection[str], thresholds: Thresholds
) -> tuple[list[Symptoms], bool]:
    """Also returns whether more queues may have a symptom that `MOST_ALIKE` have."""
    found, room = list[Symptoms](), _Room(*[MOST_ALIKE] * 4)
    for first in range(0, len(queues), QUEUES_PER_CALL):
        some = queues[first : first + QUEUES_PER_CALL]
        step = session.ask(
            _Surveyed,
            "health.survey",
            queues=some,
            served="".join("1" if name in served else "0" for name in some),
            since=thresholds.failures_since,
            waited_since=f"{datetime.fromtimestamp(thresholds.waited_since, UTC):%Y-%m-%dT%H:%M:%S}",
            overdue_seconds=thresholds.overdue_seconds,
            looks=LOOKS * len(some) / len(queues),
            room=vars(room),
        )
        found, room = found + step.queues, step.room
    return sorted(found, key=lambda each: each.queue), not all(vars(room).values())


def read_missed(session: Session) -> list[Missed]:
    return session.ask(_Read, "health.read_missed").schedules
