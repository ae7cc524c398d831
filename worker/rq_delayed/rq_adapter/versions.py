"""What differs between the supported versions of RQ."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

import rq.job
from rq import Queue
from rq.executions import Execution
from rq.job import Job
from rq.version import VERSION
from rq.worker import BaseWorker

from rq_delayed.errors import SetupError
from rq_delayed.model.keys import KEY_PREFIX

RQ_VERSION = tuple(int(part) for part in VERSION.split(".")[:2])
IS_RQ_3 = RQ_VERSION >= (3, 0)
# Before this, the results of a job that sets no `failure_ttl` outlive it for ever.
EXPIRES_FAILURE_RESULTS = RQ_VERSION >= (3, 1)
_callbacks = import_module("rq.callbacks") if IS_RQ_3 else None


def check_key_prefix() -> None:
    if f"{os.environ.get('RQ_KEY_PREFIX', 'rq')}:" != KEY_PREFIX:
        raise SetupError(f"RQ_KEY_PREFIX is set, but rq {VERSION} ignores it: upgrade rq, or unset it")


def perform_job(
    perform: Callable[..., object], worker: BaseWorker, job: Job, queue: Queue, execution: Execution
) -> None:
    perform(worker, job, queue, *execution_argument(execution).values())


def execution_argument(execution: Execution) -> dict[str, Any]:
    """RQ 2 keeps the execution on the worker, and RQ 3 passes it from method to method."""
    return {"execution": execution} if IS_RQ_3 else {}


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
