"""Finds what an app has overridden or patched in RQ's classes, which decides how its jobs must be run."""

import inspect
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import rq
from rq import Queue
from rq.job import Job
from rq.worker import BaseWorker

from rq_delayed.errors import SetupError
from rq_delayed.model import keys

_ON_SUCCESS = ("handle_execution_ended", "handle_job_success", "handle_job_retry")
_ON_FAILURE = ("handle_job_failure", "handle_exception")
_WORKER_STORAGE = ("cleanup_execution", "increment_successful_job_count", "increment_total_working_time")
_AROUND_EVERY_JOB = ("prepare_job_execution", "handle_execution_ended", "handle_job_success")
_RELEASES_DEPENDENTS = ("enqueue_dependents", "move_dependents_to_ready", "enqueue_ready_jobs_by_queue")
_QUEUE_STORAGE = (
    *(
        "_enqueue_job",
        "_enqueue_async_job",
        "_prepare_for_queue",
        "_persist_job",
        "push_job_id",
        "schedule_job",
    ),
    *_RELEASES_DEPENDENTS,
)
_JOB_STORAGE = (
    *("save", "set_status", "cleanup", "delete", "retry", "finished_job_registry", "failed_job_registry"),
    *("_handle_success", "_handle_failure", "_handle_retry_result"),
)
_STOCK_FOLDERS = (Path(rq.__file__).parent, Path(__file__).parent)
# Flask-RQ's own ways to start a job's process and to run a coroutine. Ours take their place, at no loss.
_REPLACEABLE = ("flask_rq._worker.FlaskSubprocessWorker.", "flask_rq._job_class.FlaskJob._execute")


@lru_cache(maxsize=None, typed=True)  # wrapt's wrappers are equal to the functions that they wrap
def is_stock(attribute: object) -> bool:
    function = attribute.fget if isinstance(attribute, property) else attribute
    if hasattr(function, "__wrapped__") or not inspect.isfunction(function):
        return False
    if f"{function.__module__}.{function.__qualname__}".startswith(_REPLACEABLE):
        return True
    return any(map(Path(function.__code__.co_filename).is_relative_to, _STOCK_FOLDERS))


def overridden(cls: type, names: Sequence[str]) -> list[str]:
    return [name for name in names if hasattr(cls, name) and not is_stock(getattr(cls, name))]


def stock_classes(worker: type) -> list[type]:
    """The worker classes that it derives from and that are not the app's."""
    return [
        cls
        for cls in worker.__mro__
        if cls.__module__.startswith("rq.") or f"{cls.__module__}.{cls.__qualname__}." in _REPLACEABLE
    ]


def _without_sentry(perform_job: Any) -> object:
    """Sentry's wrapper reads nothing from Redis after the job."""
    is_sentrys = getattr(perform_job, "__globals__", {}).get("__name__") == "sentry_sdk.integrations.rq"
    return getattr(perform_job, "__wrapped__", perform_job) if is_sentrys else perform_job


def _first(*checks: tuple[type, Sequence[str]]) -> str | None:
    found = (f"{cls.__name__}.{name}" for cls, names in checks for name in overridden(cls, names))
    return next((f"{method} is overridden or patched" for method in found), None)


class Overrides:
    def __init__(
        self, worker: type[BaseWorker], job: type[Job], queue: type[Queue], around_job: Sequence[str]
    ) -> None:
        """`around_job` are the overridden methods by which RQ's main loop gets to `perform_job`."""
        # Code of the app's around a success is as good as a callback, which a disowned attempt must not run.
        self.acts_on_success = bool(overridden(worker, _ON_SUCCESS))
        self.why_fenced = _first(
            (worker, (*_WORKER_STORAGE, "increment_failed_job_count")),
            (job, _JOB_STORAGE),
            (queue, _QUEUE_STORAGE),
        )
        beside_perform_job = _first(
            (worker, (*around_job, *_AROUND_EVERY_JOB, *_WORKER_STORAGE)),
            (job, ("perform", "_execute")),
            (queue, _RELEASES_DEPENDENTS),
        ) or (None if job is Job else f"the job class {job.__name__} is custom")
        self.why_perform_job = _first((worker, ("perform_job",))) or beside_perform_job
        # Such code expects the outcome to be in Redis when `super()` returns.
        self.runs_after_commit = bool(
            beside_perform_job
            or not is_stock(_without_sentry(worker.perform_job))
            or self.why_fenced
            or overridden(worker, (*_ON_SUCCESS, "handle_job_failure"))
        )


def check_no_method_is_replaced(worker: BaseWorker) -> None:
    """One that is set on the object holds RQ's own method, which would write outcomes past the lease."""
    for name in ("perform_job", *_AROUND_EVERY_JOB, *_ON_SUCCESS, *_ON_FAILURE, *_WORKER_STORAGE):
        if name in vars(worker):
            raise SetupError(f"the app sets {name} on its worker object: override it in a subclass instead")


def check_key_layout(job_class: type[Job], queues: Sequence[Queue]) -> None:
    """The scripts build their keys from one prefix, so they would not find jobs that are stored elsewhere."""
    found: list[tuple[type, str, str]] = [(job_class, job_class.key_for("ID"), keys.job("ID"))]
    found += [(type(queue), queue.key, keys.queue(queue.name)) for queue in queues]
    for cls, theirs, ours in found:
        if theirs != ours:
            raise SetupError(
                f"the class {cls.__name__} uses keys like {theirs!r}, and rq-delayed only {ours!r}: "
                "give the class RQ's own prefix, and set RQ_KEY_PREFIX to move all keys"
            )
