"""Hosts the app's RQ worker object, and takes an attempt through its callbacks and handlers to a commit."""

import logging
import os
import socket
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from typing import Any, TypeVar

from rq import Queue, defaults
from rq.job import Job
from rq.serializers import Serializer
from rq.timeouts import BaseDeathPenalty, BaseTimeoutException
from rq.worker import BaseWorker, RandomWorker, RoundRobinWorker

from rq_delayed.model.attempts import Attempt, CutShort, Recorder
from rq_delayed.model.claims import Claim
from rq_delayed.model.outcomes import Outcome, as_ttl
from rq_delayed.rq_adapter import missing_code, plain_data, rules, sequence, versions
from rq_delayed.rq_adapter.fence import FencedQueue, FencedWorker
from rq_delayed.rq_adapter.jobs import Decorator, HostedJob, JobBuilder, prepare_callback
from rq_delayed.rq_adapter.lifecycle import RegisteredWorkers
from rq_delayed.rq_adapter.methods import LoopMethods
from rq_delayed.rq_adapter.overrides import (
    Overrides,
    check_key_layout,
    check_no_method_is_replaced,
    is_stock,
    overridden,
)
from rq_delayed.rq_adapter.queue import PreciseQueue
from rq_delayed.rq_adapter.stand_ins import JobCall, Step, with_stand_ins
from rq_delayed.rq_adapter.worker import HostedWorker
from rq_delayed.store.session import Session

log = logging.getLogger(__name__)

T = TypeVar("T")
Call = missing_code.Call

STRATEGIES = {RoundRobinWorker: "round_robin", RandomWorker: "random"}


def _layer_under(theirs: type[T], ours: type) -> Any:
    """Puts our class just above RQ's, so that the app's overrides run first and reach ours by `super()`."""
    if issubclass(theirs, ours):
        return theirs
    return ours if issubclass(ours, theirs) else type(theirs.__name__, (theirs, ours), {})


@lru_cache(64)
def _read_timeout(stored: bytes | None) -> int:
    return as_ttl("timeout", stored or 0)


def exception_handlers_of(worker: BaseWorker) -> list[Callable[..., Any]]:
    return list(worker._exc_handlers)


class Host:
    def __init__(
        self,
        *,
        queues: Sequence[str],
        session: Session,
        worker_class: type[BaseWorker],
        job_class: type[Job] | None,
        queue_class: type[Queue] | None,
        death_penalty_class: type[BaseDeathPenalty],
        in_job_context: Decorator | None,
        serializer: Serializer | str | None,
        built: BaseWorker | None = None,
        default_failure_ttl: int | None = None,
        **worker_options: Any,
    ) -> None:
        """`built` is the worker object of the app's own command. Without one, it makes a `worker_class`."""
        job_class, queue_class = job_class or worker_class.job_class, queue_class or worker_class.queue_class
        self.methods = LoopMethods(worker_class)
        self.overrides = Overrides(worker_class, job_class, queue_class, self.methods.around_job)
        is_fenced = self.overrides.why_fenced
        queue_class = _layer_under(queue_class, FencedQueue if is_fenced else PreciseQueue)
        shared: dict[str, Any] = {
            "connection": session.redis,
            "job_class": job_class,
            "serializer": serializer,
        }
        layer = with_stand_ins if self.methods.are_called else _layer_under
        hosted_class = layer(worker_class, FencedWorker if is_fenced else HostedWorker)
        ours = [queue_class(name, death_penalty_class=death_penalty_class, **shared) for name in queues]
        if built:  # kept, with all that its constructor and the app's command have set on it
            check_key_layout(job_class, built.queues)
            check_no_method_is_replaced(built)
            worker: Any = built
            worker.__class__, worker.queue_class, worker.connection = hosted_class, queue_class, session.redis
            worker.queues, worker._ordered_queues, worker._exc_handlers = ours, ours[:], []
            for handler in worker_options.pop("exception_handlers") or ():
                BaseWorker.push_exc_handler(worker, handler)
            for name, value in worker_options.items():
                setattr(worker, name, value)
        else:
            worker = hosted_class(
                ours, queue_class=queue_class, prepare_for_work=False, **shared, **worker_options
            )
        self._worker = worker
        check_key_layout(worker.job_class, worker.queues)
        worker.death_penalty_class, worker.session = death_penalty_class, session
        worker.in_job_context, worker.overrides = in_job_context, self.overrides
        if self.methods.are_called:
            worker.loop_methods, worker.stop_working = self.methods, lambda: None
        self._session, self._in_job_context = session, in_job_context
        self._code_check = missing_code.CodeCheck(session.app_redis)
        self._queues = {queue.name: queue for queue in worker.queues}
        self._calls_function_itself = bool(overridden(worker.job_class, ("_execute", "func")))
        self.dequeue_strategy = next((STRATEGIES[c] for c in worker_class.__mro__ if c in STRATEGIES), None)
        self._loads_if_plain = partial(plain_data.loads_if_plain, worker.serializer)
        self.death_penalty_class, self.serializer = death_penalty_class, worker.serializer
        self.default_result_ttl: int = worker.default_result_ttl
        self.default_failure_ttl = worker.default_failure_ttl = default_failure_ttl

    def bootstrap(self, arguments: Mapping[str, Any]) -> None:
        """Called once, before any fork, with the arguments of `work()`."""
        if self.methods.has_bootstrap:
            self._worker.bootstrap(
                arguments.get("logging_level"),
                arguments.get("date_format", defaults.DEFAULT_LOGGING_DATE_FORMAT),
                arguments.get("log_format", defaults.DEFAULT_LOGGING_FORMAT),
            )

    def on_stop_request(self, stop: Callable[[], None]) -> None:
        """`stop` is called if one of the app's methods asks its worker to stop."""
        self._worker.stop_working = stop

    def registered_workers(self, pid: int) -> RegisteredWorkers:
        return RegisteredWorkers(self._worker, pid)

    def name_worker(self, name: str) -> None:
        """Called in each job process."""
        self._worker.name, self._worker.pid, self._worker.hostname = name, os.getpid(), socket.gethostname()
        os.environ["RQ_WORKER_ID"] = name

    def attach(self, name: str, recorder: Recorder) -> None:
        """Called before any job is run."""
        self.name_worker(name)
        worker = self._worker
        worker.recorder = self._recorder = recorder
        self._jobs = JobBuilder(worker.job_class, worker.serializer, self._session.app_redis, name, recorder)

    def job(self, attempt: Attempt) -> Job:
        return self._jobs.hosted(attempt).job

    def timeout(self, claim: Claim) -> int:
        return _read_timeout(claim.fields.get(b"timeout")) or int(self._worker.queue_class.DEFAULT_TIMEOUT)

    def peek_call(self, claim: Claim) -> Call | None:
        """Reads a job's call without building RQ's job. None if only RQ can, or can say what is wrong."""
        return self._read_call(claim, self._worker.serializer.loads)

    def plain_call(self, claim: Claim) -> Call | None:
        """Like `peek_call`, but also None if the call is large, or reading it could run the app's code."""
        return self._read_call(claim, self._loads_if_plain) if claim.unpack_if_small() else None

    def without_the_app(self) -> "Host | None":
        """A copy that needs none of the app's code for a job that just returns, if there can be one."""
        if not self.is_plain(()):  # the serializer is the app's
            return None
        host = copy(self)
        host.overrides = copy(self.overrides)
        host.overrides.why_perform_job = None
        return host

    def function_name(self, claim: Claim) -> str:
        return plain_data.function_name(self._worker.serializer, claim.payload())

    def is_plain(self, value: object) -> bool:
        return plain_data.is_plain(self._worker.serializer, value)

    def _read_call(self, claim: Claim, loads: Callable[[bytes], Any]) -> Call | None:
        if self._code_check.is_due(claim):
            return None
        try:
            name, instance, args, kwargs = loads(claim.payload())
        except BaseTimeoutException:
            raise
        except Exception:
            return None
        return str(name), instance, args, kwargs

    def call(self, attempt: Attempt) -> Call:
        job = self.job(attempt)
        call = str(job.func_name), job.instance, job.args, job.kwargs
        if self._code_check.is_due(attempt.claim):
            self._code_check.run(attempt, call)
        return call

    resolve = staticmethod(missing_code.resolve)

    def plain_success(self, attempt: Attempt, value: object) -> Outcome | None:
        """The outcome of a job that has returned, unless RQ's code has more to do for it."""
        if attempt.hosted and attempt.hosted.is_changed:
            return None
        return rules.plain_success(attempt.claim, value, self._worker.serializer, self.default_result_ttl)

    def perform(self, attempt: Attempt, execute: Step, to_end: Callable[[Step], None]) -> None:
        """Runs a job through the worker class's `perform_job`. `execute` stands in for RQ's call of it.

        `to_end` takes a step, and ends the attempt however that goes, as the app's `execute_job` expects.
        """
        job = self.job(attempt)
        if not self._calls_function_itself:
            job._execute = execute  # type: ignore[method-assign]
        if self._in_job_context:  # inside `perform_job`, which would hide the job's error from it
            job.perform = self._in_job_context(job.perform)  # type: ignore[method-assign]
        if not self.methods.around_job:
            self._until_outcome(attempt, partial(self._perform_job, type(self._worker).perform_job))
            return
        call = JobCall(
            attempt,
            self.death_penalty_class(self.timeout(attempt.claim)),
            lambda step: to_end(partial(self._until_outcome, attempt, lambda *_: step())),
        )
        self._until_outcome(attempt, lambda _, queue: self._worker.execute_attempt(call, queue))

    def run_callbacks(self, attempt: Attempt, value: object, error: BaseException | None) -> None:
        """Runs the callbacks and handlers of a job that has run already, and commits its outcome."""
        if is_stock(versions.PerformingWorker.perform_job):
            self._until_outcome(
                attempt, partial(sequence.after_function, self._worker, value=value, error=error)
            )
            return

        # An error tracker has patched it, and must see this job too. So its end is played back there.
        def play_back() -> object:
            if error is not None:
                raise error
            return value

        self.job(attempt).perform = play_back  # type: ignore[method-assign]
        self._until_outcome(attempt, partial(self._perform_job, versions.PerformingWorker.perform_job))

    def fail(self, attempt: Attempt, message: str, *, stopped: bool = False) -> None:
        """Fails a job as RQ does when its process is gone: with no failure callback or exception handler."""
        job = self.job(attempt)
        self._worker.end_run(attempt)
        self._recorder.owns_job(attempt)
        if stopped:
            prepare_callback(job, "stopped", self._in_job_context)
            with suppress(Exception):  # RQ logs it
                versions.execute_callback("stopped", job, self._worker.death_penalty_class)
        self._ensure_failure(attempt, message, asks_the_app=True)

    def tell_of_killed_horse(self, attempt: Attempt) -> None:
        """Its pid, status and usage are gone with it. RQ too gives None for those after a timeout."""
        worker = self._worker
        if worker._work_horse_killed_handler or overridden(type(worker), ["handle_work_horse_killed"]):
            self._recorder.owns_job(attempt)
            try:
                with self.death_penalty_class(defaults.CALLBACK_TIMEOUT):
                    worker.handle_work_horse_killed(self.job(attempt), None, None, None)
            except Exception:
                log.exception("The app's handler of a killed work horse raised")

    def maintain(self) -> None:
        """RQ's upkeep of its registries, which also fails the jobs that dead stock workers left."""
        for task in ("clean_registries", "clean_group_registries"):
            if hasattr(self._worker, task):
                getattr(self._worker, task)()

    def _perform_job(self, perform_job: Callable[..., object], hosted: HostedJob, queue: Queue) -> None:
        versions.perform_job(perform_job, self._worker, hosted.job, queue, hosted.execution)

    def _until_outcome(self, attempt: Attempt, steps: Callable[[HostedJob, Queue], object]) -> None:
        """Takes steps that should end in a commit, and fails the job if they don't.

        If they raised, it tries the app's `handle_job_failure`, as RQ does once a job's process has died.
        Then it tries ours. If that raises too, the `Runner` commits `rules.last_resort`.
        """
        hosted = self._jobs.hosted(attempt)
        try:
            steps(hosted, self._queues[attempt.claim.queue])
        except CutShort:
            raise
        except BaseException as error:  # from a handler or an override: under RQ, the end of the process
            if not attempt.needs_outcome:
                raise
            self._worker.end_run(attempt)
            self._worker.put_off_if_asked(attempt, error)
            if attempt.needs_outcome:
                log.error("The worker class raised around job %r", attempt.claim.job_id, exc_info=error)
            self._ensure_failure(attempt, _format(error), asks_the_app=True)
        if attempt.needs_outcome:
            self._worker.end_run(attempt)
            message = (
                "The worker class recorded no outcome." if hosted.error is None else _format(hosted.error)
            )
            self._ensure_failure(attempt, message, asks_the_app=False)

    def _ensure_failure(self, attempt: Attempt, message: str, *, asks_the_app: bool) -> None:
        """The app's `handle_job_failure` may raise, or never reach ours."""
        hosted, queue = self._jobs.hosted(attempt), self._queues[attempt.claim.queue]
        extra = versions.execution_argument(hosted.execution)
        if asks_the_app:
            try:
                self._worker.handle_job_failure(hosted.job, queue=queue, exc_string=message, **extra)
            except Exception as error:
                if str(error) not in message:
                    message += f"\nRecording that failed too:\n{_format(error, chain=False)}"
        if attempt.needs_outcome:
            HostedWorker.handle_job_failure(
                self._worker, hosted.job, queue=queue, exc_string=message, **extra
            )


def _format(error: BaseException, *, chain: bool = True) -> str:
    return "".join(traceback.format_exception(error, chain=chain))
