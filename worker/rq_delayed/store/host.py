"""Hosts an RQ worker object, whose code records every outcome that a batch can't."""

import inspect
import os
import socket
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import rq
from redis import Redis
from rq import Queue, Retry
from rq.executions import Execution
from rq.job import Job, JobStatus
from rq.registry import BaseRegistry
from rq.timeouts import BaseDeathPenalty
from rq.utils import import_attribute
from rq.worker import BaseWorker, RandomWorker, RoundRobinWorker

from rq_delayed.store import compat, current_job
from rq_delayed.store.claims import Call, Claim, Success
from rq_delayed.store.fence import FencedQueue, FencedWorker, Recording, recording
from rq_delayed.store.leases import Lease

T = TypeVar("T")
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# A worker or job class that changes one of these sees every job.
WORKER_HOOKS = (
    *("perform_job", "prepare_job_execution", "handle_execution_ended", "handle_job_success"),
    *("cleanup_execution", "increment_successful_job_count", "increment_total_working_time"),
)
# The parts of RQ's worker that the supervisor and the claim loop replace.
NEVER_CALLED = (
    *("work", "bootstrap", "teardown", "execute_job", "dequeue_job_and_maintain_ttl", "reorder_queues"),
    *("fork_work_horse", "main_work_horse", "monitor_work_horse", "kill_horse", "handle_work_horse_killed"),
    *("heartbeat", "maintain_heartbeats", "register_birth", "register_death", "prepare_execution"),
    *("request_stop", "request_force_stop", "handle_warm_shutdown_request", "run_maintenance_tasks"),
    *("subscribe", "unsubscribe", "handle_payload", "request_stop_execution", "check_for_suspension"),
    *("wait_for_horse", "setup_work_horse_signals", "_install_signal_handlers", "_start_scheduler"),
)
STRATEGIES = {RoundRobinWorker: "round_robin", RandomWorker: "random"}


def _is_rqs_own(function: Any) -> bool:
    if hasattr(function, "__wrapped__") or not inspect.isfunction(function):
        return False
    return Path(function.__code__.co_filename).is_relative_to(Path(rq.__file__).parent)


def _changed(cls: type, names: Sequence[str]) -> list[str]:
    return [name for name in names if hasattr(cls, name) and not _is_rqs_own(getattr(cls, name))]


def _layer_under(theirs: type[T], ours: type) -> type[T]:
    if issubclass(theirs, ours):
        return theirs
    return ours if issubclass(ours, theirs) else type(theirs.__name__, (theirs, ours), {})


def _decorate_callbacks(job: Job, decorate: Decorator) -> None:
    for name in ("success_callback", "failure_callback", "stopped_callback"):
        with suppress(Exception):  # RQ meets the same error when the callback is due
            callback = getattr(job, name)
            if callback and not inspect.iscoroutinefunction(callback):  # which RQ refuses
                setattr(job, f"_{name}", decorate(callback))


class Host:
    def __init__(
        self,
        *,
        queues: Sequence[str],
        redis: Redis,
        worker_class: type[BaseWorker],
        job_class: type[Job] | None,
        queue_class: type[Queue] | None,
        death_penalty_class: type[BaseDeathPenalty],
        in_job_context: Decorator | None,
        **worker_options: Any,
    ) -> None:
        current_job.install()
        BaseRegistry.death_penalty_class = death_penalty_class  # type: ignore[assignment]  # RQ's needs the main thread
        hosted_class = _layer_under(worker_class, FencedWorker)
        queue_class = _layer_under(queue_class or worker_class.queue_class, FencedQueue)
        shared: dict[str, Any] = {
            "connection": redis,
            "job_class": job_class or worker_class.job_class,
            "serializer": worker_options.pop("serializer"),
        }
        self._worker = hosted_class(
            [queue_class(name, death_penalty_class=death_penalty_class, **shared) for name in queues],
            queue_class=queue_class,
            prepare_for_work=False,
            **shared,
            **worker_options,
        )
        self._worker.death_penalty_class = death_penalty_class
        self._queues = {queue.name: queue for queue in self._worker.queues}
        self.serializer = self._worker.serializer
        self.queue_class = self._worker.queue_class
        self.ignored_overrides = _changed(worker_class, NEVER_CALLED)
        self.dequeue_strategy = next((STRATEGIES[c] for c in worker_class.__mro__ if c in STRATEGIES), None)
        self._worker_class, self._in_job_context = worker_class, in_job_context

    def why_every_job_goes_through_rq(self) -> str | None:
        if hooks := _changed(self._worker_class, WORKER_HOOKS):
            return f"{self._worker_class.__name__}.{hooks[0]} is overridden or patched"
        job_class = self._worker.job_class
        if job_class is not Job or _changed(job_class, ("perform", "_execute")):
            return f"the job class {job_class.__name__} is custom or patched"
        return None

    def attach(self, lease: Lease) -> None:
        """Called in each job process."""
        self._lease = lease
        self._worker.name, self._worker.pid = lease.terms.name, os.getpid()
        self._worker.hostname = socket.gethostname()
        os.environ["RQ_WORKER_ID"] = lease.terms.name

    @staticmethod
    def resolve(call: Call) -> Callable[..., Any]:
        name, instance, _, _ = call
        function: Callable[..., Any] = getattr(instance, name) if instance else import_attribute(name)
        return function

    def build_job(self, claim: Claim, *, salvage: bool = False) -> Job:
        """With `salvage`, reads nothing that could be damaged or could run the app's code."""
        job = self._worker.job_class(connection=self._lease.session.app_redis, serializer=self.serializer)
        job._id = claim.job_id
        if salvage:
            job.restore({b"data": b""})
            job.save = lambda *args, **kwargs: None  # type: ignore[method-assign]  # the stored job stays as evidence
        else:
            job.restore(claim.fields)
            if self._in_job_context:
                _decorate_callbacks(job, self._in_job_context)
        job.origin, job.worker_name, job._status = claim.queue, self._worker.name, JobStatus.STARTED
        job.started_at = job.last_heartbeat = datetime.fromtimestamp(claim.started, UTC)
        return job

    def plain_success(self, claim: Claim, value: object) -> Success | None:
        if isinstance(value, Retry):
            return None
        return claim.plain_success(value, self.serializer, self._worker.default_result_ttl)

    def run_and_record(
        self, claim: Claim, job: Job, execute: Callable[[], object], when_run: Callable[[], None]
    ) -> None:
        """Runs a job through the worker class's `perform_job`. `execute` stands in for RQ's call of it."""
        if not _changed(type(job), ("_execute",)):
            job._execute = execute  # type: ignore[method-assign]
        if self._in_job_context:  # inside `perform_job`, which would hide the job's error from it
            job.perform = self._in_job_context(job.perform)  # type: ignore[method-assign]
        if not self._perform(type(self._worker).perform_job, claim, job, when_run).committed:
            when_run()
            self.record_failure(claim, job, "The worker class's perform_job recorded no outcome.")

    def record(self, claim: Claim, job: Job, value: object, error: BaseException | None) -> None:
        """Has RQ record a job that has run already, by playing its outcome back."""

        def play_back() -> object:
            if error is not None:
                raise error
            return value

        job.perform = play_back  # type: ignore[method-assign]
        self._perform(BaseWorker.perform_job, claim, job, lambda: None)

    def record_failure(self, claim: Claim, job: Job, message: str, *, stopped: bool = False) -> None:
        """Fails a job with no failure callback or exception handler."""
        current, queue = self._begin(claim, job, lambda: None), self._queues[claim.queue]
        current.stopped = stopped
        FencedWorker.handle_execution_ended(self._worker, job, queue, 0)  # type: ignore[arg-type]
        if stopped:
            with suppress(Exception):  # RQ logs it
                compat.execute_stopped_callback(job, self._worker.death_penalty_class)
        compat.handle_job_failure(self._worker, job, queue, current.execution, message)

    def record_unrecordable(self, claim: Claim, error: BaseException) -> None:
        message = "".join(traceback.format_exception(error))
        self.record_failure(claim, self.build_job(claim, salvage=True), message)

    def maintain(self) -> None:
        """RQ's upkeep of its registries, which also fails the jobs that dead stock workers left."""
        for task in ("clean_registries", "clean_group_registries"):
            if hasattr(self._worker, task):
                getattr(self._worker, task)()

    def _begin(self, claim: Claim, job: Job, when_run: Callable[[], None]) -> Recording:
        execution = Execution(claim.execution_id, claim.job_id, self._worker.connection)
        execution.created_at = datetime.fromtimestamp(claim.started, UTC)
        execution.worker_name, execution._job = self._worker.name, job
        current = Recording(self._lease, claim, execution, when_run)
        recording.set(current)
        return current

    def _perform(
        self, perform: Callable[..., object], claim: Claim, job: Job, when_run: Callable[[], None]
    ) -> Recording:
        current = self._begin(claim, job, when_run)
        compat.perform_job(perform, self._worker, job, self._queues[claim.queue], current.execution)
        return current
