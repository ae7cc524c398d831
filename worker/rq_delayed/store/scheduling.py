"""Due times in RQ's scheduled set."""

from datetime import datetime

from redis import Redis
from rq.exceptions import NoSuchJobError

from rq_delayed.errors import TooLateError
from rq_delayed.store.scripts import run_script, text


def score_of(due: datetime) -> float:
    """A whole score marks a job from stock RQ, which the timer holds to the end of its second."""
    return due.timestamp() + (0 if due.microsecond else 1e-6)


def reschedule(redis: Redis, job_id: str, due: datetime) -> None:
    moved, status = run_script(redis, "reschedule", {"id": job_id, "score": repr(score_of(due))})
    if not status:
        raise NoSuchJobError(f"there is no job {job_id!r}")
    if not moved:
        raise TooLateError(f"job {job_id!r} can't be rescheduled: its status is {text(status)}")
