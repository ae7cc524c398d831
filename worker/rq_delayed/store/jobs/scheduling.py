"""Due times in RQ's scheduled set."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from redis import Redis
from rq.exceptions import NoSuchJobError
from rq.utils import as_text

from rq_delayed.errors import TooLateError
from rq_delayed.model import keys
from rq_delayed.model.words import state
from rq_delayed.store.jobs.changes import Progress
from rq_delayed.store.jobs.receipts import run_once
from rq_delayed.store.replies import read_reply

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# As a float, `datetime.max` rounds up to the year 10000, which no reader can turn back into a time.
_FIRST_SCORE, _LAST_SCORE = -62_135_596_800, 253_402_300_799.5


@dataclass(frozen=True)
class _Move:
    is_moved: bool
    status: str  # if not


def score_of(due: datetime) -> float:
    """A whole score marks a job from stock RQ, which the timer holds to the end of its second."""
    try:
        seconds = due.timestamp()
    except (OverflowError, ValueError):  # local time ends a day short of `datetime.min` and `datetime.max`
        seconds = due.replace(tzinfo=UTC).timestamp()
    return _within_the_calendar(seconds + (0 if due.microsecond else 1e-6))


def due_of(score: float) -> datetime:
    return _EPOCH + timedelta(seconds=_within_the_calendar(score))


def _within_the_calendar(score: float) -> float:
    return min(max(score, _FIRST_SCORE), _LAST_SCORE)


def reschedule(redis: Redis, job_id: str, due: datetime) -> None:
    move = read_reply(_Move, run_once(redis, "jobs.reschedule", {"id": job_id, "score": repr(score_of(due))}))
    if not (move.is_moved or move.status):
        raise NoSuchJobError(f"there is no job {job_id!r}")
    if not move.is_moved:
        raise TooLateError(f"job {job_id!r} can't be rescheduled: it is {state(move.status)}")


def cancel(redis: Redis, job_id: str) -> None:
    """One that is canceled already stays so."""
    client: Any = redis
    queue, status = client.hmget(keys.job(job_id), "origin", "status")
    if queue:
        args = {"state": "scheduled", "queue": queue, "ids": [job_id]}
        changed = read_reply(Progress, run_once(redis, "jobs.remove", args)).changed
        if changed and as_text(status or "") not in ("finished", "failed", "stopped"):
            return  # by now its id may be another job's
    if not (status := client.hget(keys.job(job_id), "status")):
        raise NoSuchJobError(f"there is no job {job_id!r}")
    if as_text(status) != "canceled":
        raise TooLateError(f"job {job_id!r} can't be canceled: it has started or ended")
