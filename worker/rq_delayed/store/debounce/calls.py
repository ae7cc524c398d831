"""Stores and cancels the calls of `debounce`."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain

from redis import Redis
from rq.job import Job

from rq_delayed.store.jobs.large_values import stage_fields
from rq_delayed.store.jobs.receipts import run_once
from rq_delayed.store.replies import read_reply


@dataclass(frozen=True)
class _Stored:
    id: str


@dataclass(frozen=True)
class _Canceled:
    was_waiting: bool


def store_call(
    redis: Redis, job: Job, name: str, called_at: datetime, delay: timedelta, max_wait: timedelta | None
) -> str:
    """Returns the id of the job that waits: this one's, or that of the one which it has replaced."""
    fields, staged = stage_fields(redis, list(chain.from_iterable(job.to_dict().items())))
    args = {"queue": job.origin, "name": name, "id": job.id, "staged": staged}
    times = {"called_at": called_at.timestamp(), "delay": delay.total_seconds()}
    longest = {"max_wait": max_wait.total_seconds()} if max_wait else {}
    return read_reply(_Stored, run_once(redis, "debounce.call", args | times | longest, *fields)).id


def cancel_call(redis: Redis, queue: str, name: str) -> bool:
    """Returns whether a job was waiting."""
    return read_reply(
        _Canceled, run_once(redis, "debounce.cancel", {"queue": queue, "name": name})
    ).was_waiting
