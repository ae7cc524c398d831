"""Makes the RQ job for one run of a schedule. Nothing that the schedule names is imported."""

import secrets
from datetime import UTC, datetime

from redis import Redis
from rq import Callback, Queue, Retry
from rq.job import Job
from rq.serializers import Serializer

from rq_delayed.timer.schedules.schedule import Schedule


def _moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def time_text(milliseconds: int) -> str:
    precision = "milliseconds" if milliseconds % 1000 else "seconds"
    return _moment(milliseconds).isoformat(timespec=precision).replace("+00:00", "Z")


def create_run(schedule: Schedule, due: int, redis: Redis, serializer: Serializer) -> Job:
    """`due` is in milliseconds. The job is not stored yet."""
    retry = schedule.retry
    return Queue(schedule.queue, connection=redis, serializer=serializer).create_job(
        schedule.func,
        schedule.args,
        schedule.kwargs,
        timeout=schedule.timeout_seconds,
        result_ttl=schedule.result_ttl_seconds,
        failure_ttl=schedule.failure_ttl_seconds,
        description=schedule.description,
        job_id=f"{schedule.name}-{_moment(due):%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}",
        meta={**(schedule.meta or {}), "schedule": schedule.name, "due": time_text(due)},
        retry=Retry(retry.max, retry.interval_seconds or 0) if retry else None,
        on_success=_callback(schedule.on_success),
        on_failure=_callback(schedule.on_failure),
        on_stopped=_callback(schedule.on_stopped),
    )


def _callback(path: str | None) -> Callback | None:
    return Callback(path) if path else None
