"""Stores new jobs in batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import length_hint

from redis import Redis
from redis.client import Pipeline
from rq.job import Job

from rq_delayed.model import keys
from rq_delayed.model.outcomes import as_ttl
from rq_delayed.model.text import raw
from rq_delayed.store.jobs.large_values import INLINE_BYTES, stage_fields
from rq_delayed.store.jobs.receipts import put_once, run_once
from rq_delayed.store.replies import read_reply

JOBS_PER_SCRIPT, BYTES_PER_SCRIPT = 250, 256 * 1024

# As add_many.lua takes it. It is flat and a tuple, which Python's garbage collector soon stops looking at.
Entry = tuple[object, ...]


@dataclass(frozen=True)
class _Stored:
    stored: int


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
    """Cuts them into runs that don't hold Redis up. A large one goes alone."""
    first = total = 0
    for end, size in enumerate(map(size_of, entries)):
        if end > first and (
            end - first == JOBS_PER_SCRIPT or total >= BYTES_PER_SCRIPT or size > INLINE_BYTES
        ):
            yield slice(first, end)
            first, total = end, 0
        total += BYTES_PER_SCRIPT if size > INLINE_BYTES else size
    if entries:
        yield slice(first, len(entries))


def store_at_once(
    redis: Redis, queue: str, jobs: Sequence[Entry], pipeline: Pipeline | None = None, **more: object
) -> None:
    is_keyed = any(not each[1] and keys.KEY_FIELD in each[3::2] for each in jobs)
    args: dict[str, object] = {"queue": queue, "is_keyed": is_keyed, **more}
    if len(jobs) == 1 and size_of(jobs[0]) > INLINE_BYTES:
        fields, args["staged"] = stage_fields(redis, jobs[0][3:], pipeline)
        jobs = [(*jobs[0][:3], *fields)]
    if pipeline is not None:
        put_once(pipeline, "jobs.add_many", args | {"jobs": jobs})
        return
    while jobs:
        jobs = jobs[read_reply(_Stored, run_once(redis, "jobs.add_many", args | {"jobs": jobs})).stored :]
