"""Stores new jobs in batches."""

from collections.abc import Sequence
from contextvars import ContextVar
from itertools import chain

from redis import Redis
from rq.job import Job

from rq_delayed.store import keys
from rq_delayed.store.scripts import run_script

JOBS_PER_SCRIPT = 250

# As schedule.lua takes it. It is flat and a tuple, which Python's garbage collector soon stops looking at.
Entry = tuple[object, ...]

# While this is set, a queue adds a new job's entry to it, and whoever has set it stores them.
gathering: ContextVar[list[Entry] | None] = ContextVar("gathering", default=None)


def entry_of(job: Job, score: float | None) -> Entry:
    """With no score, the job is queued."""
    place = (repr(score), "") if score is not None else ("", str(job.ttl or ""))
    return job.id, *place, *chain.from_iterable(job.to_dict().items())


def store_entries(redis: Redis, queue: str, entries: Sequence[Entry]) -> None:
    for first in range(0, len(entries), JOBS_PER_SCRIPT):
        jobs = entries[first : first + JOBS_PER_SCRIPT]
        is_keyed = any(not each[1] and keys.KEY_FIELD in each[3::2] for each in jobs)
        run_script(redis, "schedule", {"queue": queue, "jobs": jobs, "is_keyed": is_keyed})


def store_if_new(redis: Redis, queue: str, entry: Entry) -> bool:
    return bool(run_script(redis, "schedule", {"queue": queue, "unique": True, "jobs": [entry]}))
