"""Delayed, recurring and ordinary RQ jobs."""

from rq_delayed.errors import Interrupted, JobCrashedError, JobFailedError, JobInterruptedError, TooLateError

TYPE_CHECKING = False  # not from `typing`, whose import would delay the worker's signal handling
if TYPE_CHECKING:
    from rq_delayed.async_client import AsyncDelayedQueue
    from rq_delayed.checkpoints import checkpoint, draining, last_checkpoint
    from rq_delayed.client import DelayedQueue
    from rq_delayed.retries import backoff
    from rq_delayed.snoozing import Snooze
    from rq_delayed.state import lifespan_state

__all__ = [
    "AsyncDelayedQueue",
    "DelayedQueue",
    "Interrupted",
    "JobCrashedError",
    "JobFailedError",
    "JobInterruptedError",
    "Snooze",
    "TooLateError",
    "backoff",
    "checkpoint",
    "draining",
    "last_checkpoint",
    "lifespan_state",
]
# Importing RQ takes a quarter of a second, and a worker must hear SIGTERM before that.
_IMPORTED_ON_USE = {
    "AsyncDelayedQueue": "async_client",
    "DelayedQueue": "client",
    "Snooze": "snoozing",
    "backoff": "retries",
    "checkpoint": "checkpoints",
    "draining": "checkpoints",
    "last_checkpoint": "checkpoints",
    "lifespan_state": "state",
}


def __getattr__(name: str) -> object:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_IMPORTED_ON_USE[name]}"), name)
