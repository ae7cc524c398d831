"""Whether jobs have ended, and with what."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from redis import Redis
from rq.defaults import UNSERIALIZABLE_RETURN_VALUE_PAYLOAD
from rq.exceptions import NoSuchJobError
from rq.results import Result

from rq_delayed.errors import JobFailedError
from rq_delayed.model import keys

SHORTEST_PAUSE, LONGEST_PAUSE = 0.002, 0.25


class Awaited(NamedTuple):
    id: str
    serializer: Any


class Returned(NamedTuple):
    value: Any


def look_at(redis: Redis, jobs: Sequence[Awaited]) -> list[Returned | Exception | None]:
    """For each job its value, what to raise, or None while it may still run. A retry is yet to end."""
    reads: Any = redis.pipeline(transaction=False)
    for job in jobs:
        reads.hmget(keys.job(job.id), "status", "ended_at", "repeats_left")
    found = reads.execute(raise_on_error=False)
    return [
        stored if isinstance(stored, Exception) else _ending(redis, job.serializer, job.id, *stored)
        for job, stored in zip(jobs, found, strict=True)
    ]


def _ending(
    redis: Any,
    serializer: Any,
    job_id: str,
    status: bytes | None,
    ended_at: bytes | None,
    repeats: bytes | None,
) -> Returned | Exception | None:
    if status is None:
        return NoSuchJobError(
            f"there is no job {job_id!r}: it was deleted, or has outlived its ttl, result_ttl or failure_ttl"
        )
    if status == b"canceled":
        return JobFailedError(job_id, "canceled", None)
    has_ended = status in (b"finished", b"failed", b"stopped")
    if not (has_ended or (repeats is not None and ended_at)):
        return None
    try:
        results = [
            Result.restore(job_id, entry_id.decode(), payload, connection=redis, serializer=serializer)
            for entry_id, payload in redis.xrevrange(keys.results(job_id), count=1)
        ]
    except Exception as error:  # as from a value that this process can't unpickle
        return error
    if status in (b"failed", b"stopped"):
        return JobFailedError(job_id, status.decode(), results[0].exc_string if results else None)
    if results and results[0].type is Result.Type.SUCCESSFUL:
        value = results[0].return_value
        is_placeholder = isinstance(value, str) and value == UNSERIALIZABLE_RETURN_VALUE_PAYLOAD
        return JobFailedError(job_id, "finished", None) if is_placeholder else Returned(value)
    return NoSuchJobError(f"the result of job {job_id!r} has expired") if has_ended else None


def pauses(job_id: str, timeout: float | None) -> Iterator[float]:
    """Between looks: a tenth of the time so far. Raises TimeoutError at the end."""
    began = time.monotonic()
    while timeout is None or time.monotonic() - began < timeout:
        waited = time.monotonic() - began
        pause = min(max(waited / 10, SHORTEST_PAUSE), LONGEST_PAUSE)
        yield pause if timeout is None else max(0, min(pause, timeout - waited))
    raise TimeoutError(f"job {job_id!r} has not ended after {timeout:g} s")
