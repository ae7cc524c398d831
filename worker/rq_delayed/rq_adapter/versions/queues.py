"""RQ's `Queue` as rq 3 has it: an option that an older RQ lacks either works or is refused."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import rq
from rq.job import Job, JobStatus
from rq.version import VERSION

from rq_delayed.rq_adapter.versions.release import (
    EXPIRES_DEFERRED_JOBS,
    HAS_UNIQUE,
    LACKING_OPTIONS,
    RQ_VERSION,
    SERIALIZER_ALIASES,
    DuplicateJobError,
)


def serializer_for_rq(given: Any) -> Any:
    """Resolves `json` and `pickle` for an RQ that doesn't know them."""
    is_known = RQ_VERSION >= (2, 9) or not isinstance(given, str)
    return given if is_known else SERIALIZER_ALIASES.get(given, given)


def _refuse_lacking(options: Mapping[str, Any]) -> None:
    for option, needed in LACKING_OPTIONS.items():
        if option in options:
            raise TypeError(
                f"the option {option} needs rq {needed} or later, and rq {VERSION} is installed. "
                "If it is an argument of your function, give it in kwargs={...}"
            )


class _QueueOfRq2(rq.Queue):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if "serializer" in kwargs:
            kwargs["serializer"] = serializer_for_rq(kwargs["serializer"])
        super().__init__(*args, **kwargs)

    def enqueue(self, f: Any, *args: Any, **kwargs: Any) -> Job:
        _refuse_lacking(kwargs)
        return super().enqueue(f, *args, **kwargs)

    def enqueue_at(self, datetime: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
        _refuse_lacking(kwargs)
        return super().enqueue_at(datetime, f, *args, **kwargs)


class _QueueWithoutUnique(_QueueOfRq2):
    """Carries `unique` past RQ's methods to `enqueue_job`, where our subclasses hand it to a script."""

    def enqueue(self, f: Any, *args: Any, unique: bool = False, **kwargs: Any) -> Job:
        queue = self._passing_unique_to("enqueue_call") if unique else self
        return super(_QueueWithoutUnique, queue).enqueue(f, *args, **kwargs)

    def enqueue_call(self, *args: Any, **kwargs: Any) -> Job:
        queue = self._passing_unique_to("enqueue_job") if kwargs.pop("unique", False) else self
        return super(_QueueWithoutUnique, queue).enqueue_call(*args, **kwargs)

    def enqueue_job(
        self, job: Job, pipeline: Any = None, at_front: bool = False, unique: bool = False
    ) -> Job:
        """A `unique` job gets here only if no script of ours can store it."""
        if unique and not job._id:
            raise ValueError("unique=True requires an explicit job_id")
        if unique and job._dependency_ids:
            raise ValueError("unique=True can't be given with depends_on")
        if unique and self.is_async:
            raise TypeError(
                f"with this client or pipeline, unique needs rq 2.8 or later, and rq {VERSION} is installed"
            )
        if unique and not self.connection.hsetnx(job.key, "status", JobStatus.QUEUED.value):
            raise DuplicateJobError(f"Job with ID '{job.id}' already exists")
        return super().enqueue_job(job, pipeline=pipeline, at_front=at_front)

    def _passing_unique_to(self, method: str) -> "_QueueWithoutUnique":
        queue = copy(self)
        setattr(queue, method, partial(getattr(self, method), unique=True))
        return queue


if TYPE_CHECKING or not LACKING_OPTIONS:
    Queue = rq.Queue
else:
    Queue = _QueueOfRq2 if HAS_UNIQUE else _QueueWithoutUnique


def replace_saving(stand_in: Any, store: Callable[[], None]) -> None:
    """Has RQ's `schedule_job` call `store` when it would save the job. The connection is a pipeline."""
    if HAS_UNIQUE:
        stand_in._persist_job = lambda *_, **__: store()
    else:  # which has no such method, and lists the queue just before it saves
        stand_in.connection.sadd = lambda *_: store()


def keep_deferred(queue: rq.Queue, job: Job, pipeline: Any) -> None:
    """For a job whose `ttl` has yet to start."""
    if EXPIRES_DEFERRED_JOBS:
        queue.deferred_job_registry.add(job, ttl=-1, pipeline=pipeline)
