"""Due times in RQ's scheduled set."""

from datetime import UTC, datetime, timedelta
from typing import Any

from redis import Redis
from rq.exceptions import NoSuchJobError
from rq.utils import as_text

from rq_delayed.errors import TooLateError
from rq_delayed.model import keys
from rq_delayed.store.jobs.receipts import run_once

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# As a float, `datetime.max` rounds up to the year 10000, which no reader can turn back into a time.
_FIRST_SCORE, _LAST_SCORE = -62_135_596_800, 253_402_300_799.5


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
    moved, status = run_once(redis, "reschedule", {"id": job_id, "score": repr(score_of(due))})
    if not status:
        raise NoSuchJobError(f"there is no job {job_id!r}")
    if not moved:
        raise TooLateError(f"job {job_id!r} can't be rescheduled: its status is {as_text(status)}")


def cancel(redis: Redis, job_id: str) -> None:
    """One that is canceled already stays so."""
    client: Any = redis
    queue, status = client.hmget(keys.job(job_id), "origin", "status")
    if queue:
        _, changed = run_once(redis, "remove", {"state": "scheduled", "queue": queue, "ids": [job_id]})
        if changed and as_text(status or "") not in ("finished", "failed", "stopped"):
            return  # by now its id may be another job's
    if not (status := client.hget(keys.job(job_id), "status")):
        raise NoSuchJobError(f"there is no job {job_id!r}")
    if as_text(status) != "canceled":
        raise TooLateError(f"job {job_id!r} can't be canceled: it has started or ended")
