"""What RQ's `perform_job` does after a job's function, in its order, for a job that ran outside it."""

import sys
import traceback
from contextlib import suppress
from typing import Any

from rq import Queue, Retry
from rq.exceptions import DeserializationError
from rq.job import Job, JobStatus

from rq_delayed.model.attempts import CutShort
from rq_delayed.model.calls import name_of
from rq_delayed.rq_adapter import versions
from rq_delayed.rq_adapter.jobs import HostedJob
from rq_delayed.rq_adapter.overrides import is_stock
from rq_delayed.rq_adapter.worker import HostedWorker


def after_function(
    worker: HostedWorker, hosted: HostedJob, queue: Queue, value: object, error: BaseException | None
) -> None:
    trace = None if error is None else error.__traceback__
    try:
        if error is not None:
            raise error  # callbacks and handlers may look at `sys.exc_info()`
        _succeed(worker, hosted, queue, value)
    except CutShort:
        raise
    except BaseException as raised:
        raised.__traceback__ = trace or raised.__traceback__
        _fail(worker, hosted, queue)


def _succeed(worker: HostedWorker, hosted: HostedJob, queue: Queue, value: object) -> None:
    job = hosted.job
    worker.handle_execution_ended(job, queue, job.success_callback_timeout)
    job._result = value
    where: dict[str, Any] = {"job": job, "queue": queue, "started_job_registry": _started_job_registry(queue)}
    if isinstance(value, Retry):
        worker.handle_job_retry(**where, retry=value, **versions.retry_arguments(hosted.execution))
        return
    if versions.FINISHES_BEFORE_CALLBACK:
        job._status = JobStatus.FINISHED
    versions.execute_callback("success", job, worker.death_penalty_class, value)
    worker.handle_job_success(**where, **versions.execution_argument(hosted.execution))
    versions.send_webhooks(job, JobStatus.FINISHED)


def _fail(worker: HostedWorker, hosted: HostedJob, queue: Queue) -> None:
    job, exc_info = hosted.job, sys.exc_info()
    job._status = JobStatus.FAILED
    worker.handle_execution_ended(job, queue, job.failure_callback_timeout)
    try:
        versions.execute_callback("failure", job, worker.death_penalty_class, *exc_info)
    except BaseException:
        exc_info = sys.exc_info()
    exc_string = "".join(traceback.format_exception(*exc_info))
    if is_stock(type(worker).handle_exception) and not worker._exc_handlers:
        _log_exception(worker, job, exc_string)
    else:
        worker.handle_exception(job, *exc_info)
    worker.handle_job_failure(
        job=job,
        exc_string=exc_string,
        queue=queue,
        started_job_registry=_started_job_registry(queue),
        **versions.execution_argument(hosted.execution),
    )


def _log_exception(worker: HostedWorker, job: Job, exc_string: str) -> None:
    """All that `handle_exception` would do, but for formatting the traceback again, which costs the most."""
    fields: dict[str, object] = {"queue": job.origin, "job_id": job.id}
    with suppress(DeserializationError):
        function = name_of(str(job.func_name), job.instance)
        fields |= {"func": function, "arguments": job.args, "kwargs": job.kwargs}
    message = "Worker %s: job %s: exception raised while executing (%s)\n%s"
    worker.log.error(
        message, worker.name, job.id, fields.get("func", "<DeserializationError>"), exc_string, extra=fields
    )


def _started_job_registry(queue: Queue) -> object:
    """Kept on the queue itself: RQ takes queues of one name for equal, whatever their Redis."""
    if "_started_job_registry" not in vars(queue):
        vars(queue)["_started_job_registry"] = queue.started_job_registry
    return vars(queue)["_started_job_registry"]
