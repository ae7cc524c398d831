"""What differs between the supported versions of RQ. No other module asks which one is installed."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

import rq.job
from rq.executions import Execution
from rq.job import Job, JobStatus
from rq.version import VERSION
from rq.worker import BaseWorker

from rq_delayed.errors import SetupError
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.rq_adapter.versions.queues import Queue, keep_deferred, replace_saving, serializer_for_rq
from rq_delayed.rq_adapter.versions.release import (
    EXPIRES_FAILURE_RESULTS,
    FINISHES_BEFORE_CALLBACK,
    HAS_RETRIES_AT_FRONT,
    HAS_WEBHOOKS,
    IS_RQ_3,
    LOCK_HOLDS_A_PID,
    RECORDS_RETURNED_RETRIES,
    RQ_VERSION,
    SERIALIZER_ALIASES,
    DuplicateJobError,
    PerformingWorker,
)

__all__ = [
    "EXPIRES_FAILURE_RESULTS",
    "FINISHES_BEFORE_CALLBACK",
    "IS_RQ_3",
    "LOCK_HOLDS_A_PID",
    "RECORDS_RETURNED_RETRIES",
    "RQ_VERSION",
    "SERIALIZER_ALIASES",
    "DuplicateJobError",
    "PerformingWorker",
    "Queue",
    "keep_deferred",
    "replace_saving",
    "serializer_for_rq",
]

# The attributes of a job that not every RQ has.
NEWER_JOB_SETTINGS = ("webhooks",) * HAS_WEBHOOKS + ("enqueue_at_front_on_retry",) * HAS_RETRIES_AT_FRONT
_callbacks = import_module("rq.callbacks") if IS_RQ_3 else None


def check_key_prefix() -> None:
    if f"{os.environ.get('RQ_KEY_PREFIX', 'rq')}:" != KEY_PREFIX:
        raise SetupError(f"RQ_KEY_PREFIX is set, but rq {VERSION} ignores it: upgrade rq, or unset it")


def perform_job(
    perform: Callable[..., object], worker: BaseWorker, job: Job, queue: rq.Queue, execution: Execution
) -> None:
    perform(worker, job, queue, *execution_argument(execution).values())


def execution_argument(execution: Execution) -> dict[str, Any]:
    """RQ 2 keeps the execution on the worker, and RQ 3 passes it from method to method."""
    return {"execution": execution} if IS_RQ_3 else {}


def retry_arguments(execution: Execution) -> dict[str, Any]:
    """Those of `handle_job_retry` that not every RQ has."""
    return {"execution": execution} if RECORDS_RETURNED_RETRIES else {}


def retries_at_front(job: Job) -> bool:
    return HAS_RETRIES_AT_FRONT and job.enqueue_at_front_on_retry


def has_webhooks(job: Job) -> bool:
    return HAS_WEBHOOKS and bool(job.webhooks)


def send_webhooks(job: Job, status: JobStatus, **details: str) -> None:
    if HAS_WEBHOOKS:
        job.send_webhooks(status, **details)


def take_repeat_interval(job: Job) -> object:
    """Counts one repeat down, and returns the seconds until it."""
    assert job.repeats_left
    job.repeats_left -= 1
    intervals = job.repeat_intervals or [0]
    if not IS_RQ_3:  # which reads the list backwards
        return intervals[min(job.repeats_left, len(intervals) - 1)]
    if len(intervals) > 1:
        job.repeat_intervals = intervals[1:]
    return intervals[0]


def execute_callback(kind: str, job: Job, death_penalty_class: type, *args: object) -> None:
    """`kind` is success, failure or stopped."""
    owner = _callbacks or type(job)
    getattr(owner, f"execute_{kind}_callback")(job, death_penalty_class, *args)


# The variable of `rq.job` behind `get_current_job()`.
CURRENT_JOB_HOLDER = "_current_job" if hasattr(rq.job, "_current_job") else "_job_stack"
