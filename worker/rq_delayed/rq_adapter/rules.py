"""RQ's rules for what becomes of a job that has run: each turns a job into an `Outcome`.

They also change the job in memory as RQ would. The rules for dependents and rate limits need Redis's data,
and are in the store. tests/compat holds all of them to RQ's behaviour.
"""

import zlib
from base64 import b64encode
from functools import lru_cache
from typing import Any

from rq import Retry
from rq.defaults import DEFAULT_FAILURE_TTL, UNSERIALIZABLE_RETURN_VALUE_PAYLOAD
from rq.job import Job
from rq.serializers import Serializer

from rq_delayed.api.snoozing import Snooze
from rq_delayed.model.claims import Claim
from rq_delayed.model.outcomes import RUN_AGAIN, Kind, Outcome, Result, ResultType, as_delay, as_ttl
from rq_delayed.rq_adapter import versions
from rq_delayed.rq_adapter.jobs import DURATION_FIELDS, HostedJob, changed_fields, unreadable_durations

# With one of these, RQ's code has something to do after the job's success.
_NEEDS_RQS_JOB = (b"success_callback_name", b"webhooks", b"repeats_left")
_SETTINGS = (*_NEEDS_RQS_JOB, *DURATION_FIELDS)


def plain_success(claim: Claim, value: object, serializer: Serializer, default_ttl: int) -> Outcome | None:
    """`success` without building RQ's job, or None for a job that needs one."""
    keep = _plain_ttl(default_ttl, *map(claim.fields.get, _SETTINGS))
    if keep is None or isinstance(value, Retry):
        return None
    result = _returned(ResultType.SUCCESSFUL, value, serializer, keep) if keep else None
    return Outcome(kind=Kind.FINISHED, ended=claim.now, keep=keep, result=result)


@lru_cache(64)
def _plain_ttl(default_ttl: int, *settings: bytes | None) -> int | None:
    fields = {name: value for name, value in zip(_SETTINGS, settings, strict=True) if value}
    if any(map(fields.get, _NEEDS_RQS_JOB)) or unreadable_durations(fields):
        return None
    return as_ttl("result_ttl", int(fields.get(b"result_ttl", default_ttl)))


def success(claim: Claim, hosted: HostedJob, default_ttl: int) -> Outcome:
    job = hosted.job
    keep = as_ttl("result_ttl", job.get_result_ttl(default_ttl))
    result = _returned(ResultType.SUCCESSFUL, job._result, job.serializer, keep) if keep else None
    if not (job.repeats_left and job.repeats_left > 0):
        return _outcome(Kind.FINISHED, claim, hosted, keep=keep, result=result)
    delay = as_delay("repeat interval", versions.take_repeat_interval(job))
    return _outcome(Kind.REPEATED, claim, hosted, keep=keep, result=result, delay=delay)


def failure(
    claim: Claim, hosted: HostedJob, exc_string: str, default_ttl: int | None, *, stopped: bool, listed: bool
) -> Outcome:
    """`listed` is false under --disable-default-exception-handler, which stores the status alone."""
    job, kind = hosted.job, Kind.STOPPED if stopped else Kind.FAILED
    if job.should_retry and not stopped:
        assert job.retries_left
        retries_left, interval = job.retries_left, job.get_retry_interval()
        job.retries_left = 0  # if the interval makes no sense, the job fails for that
        delay = as_delay("retry interval", interval)
        job.retries_left = retries_left - 1
        return _outcome(Kind.RETRIED, claim, hosted, delay=delay, at_front=versions.retries_at_front(job))
    if not listed:
        return Outcome(kind=kind, ended=_ended(job))
    job._exc_info = exc_string
    keep, keep_result = _failure_ttls(job.failure_ttl, default_ttl)
    return _outcome(kind, claim, hosted, keep=keep, result=_raised(exc_string, keep_result))


def has_spent(job: Job, retry: Retry) -> bool:
    """Whether a job that returns this has had all its retries."""
    return bool(job.number_of_retries and job.number_of_retries >= retry.max)


def returned_retry(claim: Claim, hosted: HostedJob, retry: Retry, default_ttl: int | None) -> Outcome:
    job, retries = hosted.job, hosted.job.number_of_retries or 0
    keep, keep_result = _failure_ttls(job.failure_ttl, default_ttl)
    if has_spent(job, retry):
        result = _returned(ResultType.MAX_RETRIES_EXCEEDED, retry, job.serializer, keep_result)
        return _outcome(Kind.FAILED, claim, hosted, keep=keep, result=result)
    delay = as_delay("retry interval", Retry.get_interval(retries, retry.intervals))
    if delay and not versions.RECORDS_RETURNED_RETRIES:
        return _outcome(Kind.RETRIED, claim, hosted, delay=delay)
    recorded = retry if versions.RECORDS_RETURNED_RETRIES else None
    result = _returned(ResultType.RETRIED, recorded, job.serializer, keep_result)
    job.number_of_retries = retries + 1
    at_front = False
    if versions.IS_RQ_3:
        at_front = job.enqueue_at_front_on_retry = job.enqueue_at_front_on_retry or retry.enqueue_at_front
    return _outcome(Kind.RETRIED, claim, hosted, result=result, delay=delay, at_front=at_front)


def snoozed(claim: Claim, hosted: HostedJob, snooze: Snooze) -> Outcome:
    delay = max(snooze.delay.total_seconds(), 0.001)  # always through the scheduled set, which keeps its turn
    return _outcome(Kind.SNOOZED, claim, hosted, delay=delay, hold=snooze.hold)


def forbid_retry(job: Job) -> None:
    job.retries_left = job.retries_left and 0


def last_resort(claim: Claim, message: str, default_ttl: int | None) -> Outcome:
    """A failure that needs nothing of the job, which may be damaged, and none of the app's code."""
    stored = claim.fields.get(b"failure_ttl", b"")
    keep, _ = _failure_ttls(int(stored) if stored.removeprefix(b"-").isdigit() else None, default_ttl)
    result = _raised(message[:100_000], keep)
    return Outcome(
        kind=Kind.FAILED, ended=claim.now, keep=keep, result=result, error=message, is_last_resort=True
    )


def _outcome(kind: Kind, claim: Claim, hosted: HostedJob, **parts: Any) -> Outcome:
    runs_again = kind in RUN_AGAIN
    fields = (
        changed_fields(claim, hosted.job, runs_again=runs_again) if runs_again or hosted.is_changed else {}
    )
    return Outcome(kind=kind, ended=_ended(hosted.job), fields=fields, **parts)


def _ended(job: Job) -> float:
    assert job.ended_at
    return job.ended_at.timestamp()


def _failure_ttls(own: int | None, workers: int | None) -> tuple[int, int | None]:
    """For the job, and for its results."""
    failure_ttl = workers if own is None else own
    if failure_ttl is None:
        return DEFAULT_FAILURE_TTL, DEFAULT_FAILURE_TTL if versions.EXPIRES_FAILURE_RESULTS else None
    keep = as_ttl("failure_ttl", failure_ttl)
    return keep, keep


def _returned(kind: ResultType, value: object, serializer: Serializer, keep: int | None) -> Result:
    if value is None:
        return Result(kind, None, keep)
    try:
        serialized = serializer.dumps(value)
    except Exception:
        serialized = serializer.dumps(UNSERIALIZABLE_RETURN_VALUE_PAYLOAD)
    return Result(kind, b64encode(serialized), keep)


def _raised(exc_string: str, keep: int | None) -> Result:
    # A message may hold the name of a file, in any encoding.
    payload = b64encode(zlib.compress(exc_string.encode(errors="backslashreplace")))
    return Result(ResultType.FAILED, payload, keep)
