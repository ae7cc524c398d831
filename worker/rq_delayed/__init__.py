"""Delayed, recurring and ordinary RQ jobs."""

from rq_delayed.errors import (
    BatchClosedError,
    Interrupted,
    JobCrashedError,
    JobFailedError,
    JobInterruptedError,
    NoSuchBatchError,
    NoSuchScheduleError,
    RunSkippedError,
    ScheduleSuspendedError,
    TooLateError,
)

TYPE_CHECKING = False  # not from `typing`, whose import would delay the worker's signal handling
if TYPE_CHECKING:
    from rq_delayed.api.async_batches import AsyncBatch
    from rq_delayed.api.async_queue import AsyncDelayedQueue
    from rq_delayed.api.batches import Batch, current_batch
    from rq_delayed.api.checkpoints import checkpoint, draining, last_checkpoint
    from rq_delayed.api.reports import progress
    from rq_delayed.api.retries import backoff
    from rq_delayed.api.schedules import Schedule
    from rq_delayed.api.snoozing import Snooze
    from rq_delayed.api.state import lifespan_state
    from rq_delayed.client import DelayedQueue
    from rq_delayed.model.notes import Progress
    from rq_delayed.rq_adapter.versions import DuplicateJobError

__all__ = [
    "AsyncBatch",
    "AsyncDelayedQueue",
    "Batch",
    "BatchClosedError",
    "DelayedQueue",
    "DuplicateJobError",
    "Interrupted",
    "JobCrashedError",
    "JobFailedError",
    "JobInterruptedError",
    "NoSuchBatchError",
    "NoSuchScheduleError",
    "Progress",
    "RunSkippedError",
    "Schedule",
    "ScheduleSuspendedError",
    "Snooze",
    "TooLateError",
    "backoff",
    "checkpoint",
    "current_batch",
    "draining",
    "last_checkpoint",
    "lifespan_state",
    "progress",
]
# Importing RQ takes a quarter of a second, and a worker must hear SIGTERM before that.
_IMPORTED_ON_USE = {
    "AsyncBatch": "api.async_batches",
    "AsyncDelayedQueue": "api.async_queue",
    "Batch": "api.batches",
    "DelayedQueue": "client",
    "DuplicateJobError": "rq_adapter.versions",
    "Progress": "model.notes",
    "Schedule": "api.schedules",
    "Snooze": "api.snoozing",
    "backoff": "api.retries",
    "checkpoint": "api.checkpoints",
    "current_batch": "api.batches",
    "draining": "api.checkpoints",
    "last_checkpoint": "api.checkpoints",
    "lifespan_state": "api.state",
    "progress": "api.reports",
}


def __getattr__(name: str) -> object:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_IMPORTED_ON_USE[name]}"), name)
