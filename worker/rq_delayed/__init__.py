"""Delayed, recurring and ordinary RQ jobs."""

from rq_delayed.errors import Interrupted, JobCrashedError, JobInterruptedError, TooLateError

TYPE_CHECKING = False  # not from `typing`, whose import would delay the worker's signal handling
if TYPE_CHECKING:
    from rq_delayed.client import DelayedQueue

__all__ = ["DelayedQueue", "Interrupted", "JobCrashedError", "JobInterruptedError", "TooLateError"]


def __getattr__(name: str) -> object:
    # Importing RQ takes a quarter of a second, and a worker must hear SIGTERM before that.
    if name == "DelayedQueue":
        from rq_delayed.client import DelayedQueue

        return DelayedQueue
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
