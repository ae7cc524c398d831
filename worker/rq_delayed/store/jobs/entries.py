"""Stores new jobs in batches."""

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import length_hint

from redis import Redis
from redis.client import Pipeline
from rq.job import Job

from rq_delayed.model import keys
from rq_delayed.model.outcomes import as_ttl
from rq_delayed.model.text import raw
from rq_delayed.store.jobs.receipts import put_once, run_once

JOBS_PER_SCRIPT, BYTES_PER_SCRIPT = 250, 256 * 1024

# As schedule.lua takes it. It is flat and a tuple, which Python's garbage collector soon stops looking at.
Entry = tuple[object, ...]


def entry_of(job: Job, score: float | None) -> Entry:
    """With no score, the job is queued."""
    ttl = as_ttl("ttl", job.ttl) if job.ttl and score is None else 0
    place = ("" if score is None else repr(score), str(ttl) if ttl > 0 else "")
    fields = job.to_dict()
    for name, value in fields.items():  # the script would meet a bad one only after it has stored other jobs
        if isinstance(value, str):
            if not value.isascii():
                raw(value)
        elif type(value) is bool or not isinstance(value, (bytes, int, float)):
            raise TypeError(f"a job's {name} must be text or a number, not {type(value).__name__}")
    return job.id, *place, *chain.from_iterable(fields.items())


def size_of(entry: Entry) -> int:
    return sum(map(length_hint, entry))


def script_slices(entries: Sequence[Entry]) -> Iterator[slice]:
    """Cuts them into runs that don't hold Redis up."""
    first = size = 0
    for end, entry in enumerate(entries, 1):
        size += size_of(entry)
        if end - first == JOBS_PER_SCRIPT or size >= BYTES_PER_SCRIPT or end == len(entries):
            yield slice(first, end)
            first, size = end, 0


def store_at_once(redis: Redis, queue: str, jobs: Sequence[Entry], pipeline: Pipeline | None = None) -> None:
    is_keyed = any(not each[1] and keys.KEY_FIELD in each[3::2] for each in jobs)
    args = {"queue": queue, "jobs": jobs, "is_keyed": is_keyed}
    if pipeline is None:
        run_once(redis, "schedule", args)
    else:
        put_once(pipeline, "schedule", args)
