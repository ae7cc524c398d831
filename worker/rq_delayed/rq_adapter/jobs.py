"""RQ's `Job` for an attempt, and what the app's code has changed on it."""

import inspect
import logging
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter
from typing import Any, NoReturn

import rq.utils
from redis import Redis
from rq.executions import Execution
from rq.job import Job, JobStatus
from rq.serializers import Serializer, resolve_serializer
from rq.utils import parse_timeout

from rq_delayed.model.attempts import Attempt, Recorder, current_attempt
from rq_delayed.model.claims import Claim
from rq_delayed.model.keys import SCHEDULE_FIELD
from rq_delayed.model.outcomes import as_seconds, as_ttl
from rq_delayed.model.recurrence import time_text
from rq_delayed.rq_adapter.versions import NEWER_JOB_SETTINGS
from rq_delayed.system.loading import import_attribute

log = logging.getLogger(__name__)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# RQ stores whatever a job assigns to these, and then can't read the job again unless it is an integer.
_DURATIONS = ("timeout", "ttl", "result_ttl", "failure_ttl")
DURATION_FIELDS = tuple(name.encode() for name in _DURATIONS)
_COUNTS = ("retries_left", "number_of_retries", "repeats_left")
_settings_of = attrgetter(
    *(*_DURATIONS, *_COUNTS, "retry_intervals", "repeat_intervals", "description", "group_id"),
    *("enqueue_at_front", "allow_dependency_failures", "_data", *NEWER_JOB_SETTINGS),
    *("_success_callback_name", "_failure_callback_name", "_stopped_callback_name"),
)
_STATUSES_OF_A_RUN = (JobStatus.STARTED, JobStatus.FINISHED, JobStatus.FAILED)
# The claim and the commit write these.
_NOT_THE_JOBS_TO_SET = {"status", "origin", "started_at", "ended_at", "last_heartbeat", "worker_name"}


@dataclass(slots=True)
class HostedJob:
    job: Job
    execution: Execution
    as_claimed: tuple[object, ...]
    error: BaseException | None = None  # what its function or its success callback raised
    trace: str | None = None  # as given to `handle_job_failure`
    has_returned: bool = False  # its function has
    lacks_code: bool = False  # this worker could not import it

    @property
    def is_changed(self) -> bool:
        """RQ saves what a job sets on `get_current_job()`, such as `result_ttl`."""
        return type(self.job) is not Job or _settings_of(self.job) != self.as_claimed


class JobBuilder:
    def __init__(
        self, job_class: type[Job], serializer: Serializer, redis: Redis, worker_name: str, recorder: Recorder
    ) -> None:
        self._job_class, self._redis, self._worker_name = job_class, redis, worker_name
        self._recorder = recorder
        # None spares each job RQ's slow check of the serializer.
        self._serializer = None if serializer is resolve_serializer(None) else serializer

    def hosted(self, attempt: Attempt) -> HostedJob:
        if attempt.hosted is None:
            attempt.hosted = self._build(attempt.claim)
        hosted: HostedJob = attempt.hosted
        return hosted

    def _build(self, claim: Claim) -> HostedJob:
        job = self._job_class(connection=self._redis, serializer=self._serializer)
        job._id = claim.job_id
        mended = {
            name: b"%d" % as_ttl(name.decode(), claim.fields[name])
            for name in unreadable_durations(claim.fields)
        }
        fields = claim.fields | mended
        # RQ reads times with strptime, which would be a third of what a short job costs.
        times = (
            {name: fields.pop(name, b"") for name in (b"created_at", b"enqueued_at")}
            if type(job) is Job
            else {}
        )
        job.restore(fields)
        for name, time in times.items():
            if time:
                setattr(job, name.decode(), datetime.fromisoformat(time.decode()))
        if run := fields.get(SCHEDULE_FIELD):  # see `meta_template`
            job.meta.setdefault("due", time_text(int(run.split()[1])))
        job.origin, job.worker_name, job._status = claim.queue, self._worker_name, JobStatus.STARTED
        job.started_at = job.last_heartbeat = datetime.fromtimestamp(claim.started, UTC)
        # Weakly, so that a large job is freed as soon as it has ended.
        reference = weakref.ref(job)
        job.save = partial(self._save_if_owned, reference)  # type: ignore[method-assign]
        job.get_executions = partial(self._get_executions, reference)  # type: ignore[method-assign]
        execution = Execution(claim.execution_id, claim.job_id, self._redis)
        execution.created_at, execution.worker_name, execution._job = job.started_at, self._worker_name, job
        return HostedJob(job, execution, () if mended else _settings_of(job))

    def _get_executions(self, reference: Callable[[], Any]) -> Any:
        self._recorder.write_records()
        return type(reference()).get_executions(reference())

    def _save_if_owned(self, reference: Callable[[], Any], *args: Any, **kwargs: Any) -> None:
        """A job's `save()` writes all its fields, which would undo a cancel, or overwrite a new job.

        It is left alone where it is part of something else, such as the job enqueueing itself again.
        """
        job, attempt = reference(), current_attempt.get()
        is_of_this_run = not args and kwargs.get("pipeline") is None and job._status in _STATUSES_OF_A_RUN
        if not (attempt and attempt.claim.job_id == job.id and is_of_this_run) or self._recorder.may_save(
            attempt
        ):
            type(job).save(job, *args, **kwargs)


def unreadable_durations(fields: Mapping[bytes, bytes]) -> list[bytes]:
    """The stored ones that are no integer, as after `job.ttl = 1.5` and `job.save()`."""
    if b"".join(filter(None, map(fields.get, DURATION_FIELDS))).isdigit():
        return []
    return [name for name in DURATION_FIELDS if not (fields.get(name) or b"0").lstrip(b"-").isdigit()]


def make_settings_storable(job: Job) -> None:
    """Makes integers of them. One that makes no sense is dropped, and then raises ValueError."""
    for name in (*_DURATIONS, *_COUNTS):
        value = getattr(job, name)
        if value is None or type(value) is int:
            continue
        setattr(job, name, None)  # so that the failure that this may cause can be stored
        if name in _COUNTS:
            setattr(job, name, int(as_seconds(name, value)))
        else:
            is_like_1h = isinstance(value, str) and value[:-1].isdecimal() and value[-1] in "dhms"
            setattr(job, name, as_ttl(name, parse_timeout(value) if is_like_1h else value))


def changed_fields(claim: Claim, job: Job, *, runs_again: bool) -> dict[bytes, bytes]:
    """What RQ's `save` would change. Like RQ, this saves `meta` only for a job that runs again."""
    try:
        fields = job.to_dict(include_meta=runs_again, include_result=runs_again)
    except Exception as error:
        fields = job.to_dict(include_meta=False, include_result=runs_again)
        log.warning("Job %r runs again with its earlier meta, for the new can't be stored: %s", job.id, error)
    changed = {}
    for name, value in fields.items():
        stored = value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace")
        if name not in _NOT_THE_JOBS_TO_SET and stored != claim.fields.get(name.encode(), b""):
            changed[name.encode()] = stored
    return changed


def import_function(path: str) -> Any:
    """Raises RQ's own error for a name that is just not there, and the real one for a broken module."""
    try:
        return import_attribute(path)
    except (AttributeError, ModuleNotFoundError) as error:
        if isinstance(error, ModuleNotFoundError) and not f"{path}.".startswith(f"{error.name}."):
            raise
        return rq.utils.import_attribute(path)


def _do_nothing(*args: object) -> None:
    pass


def mute_callbacks(job: Job) -> None:
    job._failure_callback = job._stopped_callback = _do_nothing


def prepare_callback(job: Job, kind: str, decorate: Decorator | None) -> None:
    """Imports the success, failure or stopped callback, so that RQ calls one that raises the real cause."""
    path = getattr(job, f"_{kind}_callback_name")
    if not path or getattr(job, f"_{kind}_callback") is _do_nothing:
        return
    try:
        callback = import_function(path)
    except Exception as error:

        def callback(*args: object, cause: Exception = error) -> NoReturn:
            raise cause

    if decorate and not inspect.iscoroutinefunction(callback):  # which RQ refuses
        callback = decorate(callback)
    setattr(job, f"_{kind}_callback", callback)
