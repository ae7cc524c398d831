"""What an app's overrides of RQ's main loop reach by `super()`. No other app runs this file's code.

RQ's own `execute_job` and `main_work_horse` run as they are, in the job's process. The methods below turn the
fork between them into a plain call, and leave the worker's registration and its heartbeats to the lease.
"""

import inspect
import logging
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, ContextVar
from copy import copy
from datetime import UTC, datetime
from typing import Any

from rq import Queue
from rq.command import send_command
from rq.exceptions import StopRequested
from rq.executions import Execution
from rq.job import Job
from rq.timeouts import BaseDeathPenalty, HorseMonitorTimeoutException
from rq.worker import BaseWorker

from rq_delayed.model.attempts import Attempt, State, current_attempt
from rq_delayed.rq_adapter import versions
from rq_delayed.rq_adapter.methods import LoopMethods
from rq_delayed.rq_adapter.overrides import is_stock, stock_classes
from rq_delayed.rq_adapter.worker import HostedWorker

log = logging.getLogger(__name__)

Step = Callable[[], object]


class _HorseExit(BaseException):
    """Raised in place of the `os._exit` that ends `main_work_horse`."""


class JobCall:
    """One call of the app's `execute_job`."""

    def __init__(self, attempt: Attempt, limit: BaseDeathPenalty, to_outcome: Callable[[Step], None]) -> None:
        """`to_outcome` takes a step that runs the job, and returns once the attempt has ended."""
        self.attempt, self.limit, self._to_outcome = attempt, limit, to_outcome
        self.pid = os.getpid()
        self.forked_with: tuple[Job, Queue] | None = None
        self.has_begun = self.is_in_horse = False
        self.ended = threading.Event()

    def run_once(self, step: Step) -> None:
        if not self.has_begun:
            self.has_begun = True
            self._to_outcome(step)
            self.limit_what_follows()

    def limit_what_follows(self) -> None:
        """The job's own time limit has replaced the one that the app's code before it ran under."""
        if self.attempt.has_ended and self.attempt.state is not State.ABANDONED:
            self.limit.__enter__()


_current_call: ContextVar[JobCall | None] = ContextVar("current_call", default=None)


def _job_call() -> JobCall:
    if not (call := _current_call.get()) or call.pid != os.getpid():
        raise RuntimeError("execute_job must run its job on the thread that it was called on")
    return call


def leave_horse_if_in_one(code: int, caller: str) -> None:
    """Sees each `os._exit` first. One that a job makes is left to end the process."""
    call = _current_call.get()
    is_in_horse = call and call.is_in_horse and call.pid == os.getpid()
    if call and is_in_horse and (caller == "main_work_horse" or call.attempt.has_ended):
        raise _HorseExit(code)


class StandIns(HostedWorker):
    """Goes below the app's classes, and above all of RQ's."""

    # The host sets these.
    loop_methods: LoopMethods
    stop_working: Callable[[], None]

    def execute_attempt(self, call: JobCall, queue: Queue) -> None:
        hosted = call.attempt.hosted
        hosted.execution.heartbeat = lambda *args, **kwargs: None  # it would invite RQ's cleanup
        token = _current_call.set(call)
        try:
            with call.limit:
                self.execute_job(hosted.job, queue)
        except StopRequested:
            self._stop_requested = True
            if call.attempt.needs_outcome:
                raise
        finally:
            _current_call.reset(token)
            self.stop_if_requested()

    def stop_if_requested(self) -> None:
        if self._stop_requested:
            self.stop_working()

    def prepare_execution(self, job: Job) -> Execution:
        execution: Execution = _job_call().attempt.hosted.execution
        return execution

    def fork_work_horse(self, job: Job, queue: Queue) -> None:
        """The job begins only when the worker starts to wait for it."""
        _job_call().forked_with, self._horse_pid = (job, queue), os.getpid()

    def run_horse(self, call: JobCall) -> None:
        assert call.forked_with, "the worker class waits for a work horse before it has forked one"
        job, queue = call.forked_with
        try:
            call.run_once(lambda: self._be_horse(call, job, queue))
        finally:
            call.ended.set()

    def _be_horse(self, call: JobCall, job: Job, queue: Queue) -> None:
        if not self.loop_methods.has_own_horse:
            versions.perform_job(type(self).perform_job, self, job, queue, call.attempt.hosted.execution)
            return
        call.is_in_horse = True
        try:
            self.main_work_horse(job, queue)
            return
        except _HorseExit as end:
            code, error = end.args[0], end.__context__
        finally:
            call.is_in_horse = self._is_horse = False
        if code and not isinstance(error, _HorseExit):  # as in `except: os._exit(1)`
            raise error or ChildProcessError(f"Work-horse terminated unexpectedly; it exited with {code}")

    def setup_work_horse_signals(self) -> None:
        """A job's process has its handlers already."""

    def monitor_work_horse(self, job: Job, queue: Queue, *args: Any, **kwargs: Any) -> None:
        while not _job_call().ended.wait(self.job_monitoring_interval):
            self.maintain_heartbeats(job, *args, **kwargs)

    def wait_for_horse(self) -> tuple[int, int, None]:
        call = _job_call()
        if current_attempt.get():  # this is the job's thread, and not the monitor's
            self.run_horse(call)
        if not call.ended.wait(self.job_monitoring_interval):
            raise HorseMonitorTimeoutException
        return call.pid, 0, None

    def kill_horse(self, sig: signal.Signals = signal.SIGKILL) -> None:
        """By RQ's command, so that the job fails as under RQ, and is not run again as after a crash."""
        if sig == signal.SIGKILL:
            call = _current_call.get()
            only = {"execution_id": call.attempt.claim.execution_id} if call else {}
            send_command(self.connection, self.name, "kill-horse", **only)
        elif self.horse_pid:
            with suppress(ProcessLookupError):
                os.kill(self.horse_pid, sig)

    def maintain_heartbeats(self, job: Job, *args: Any, **kwargs: Any) -> None:
        """The supervisor sends them."""

    def set_state(self, state: str, pipeline: Any = None) -> None:
        """In Redis, the claims and the commits set it."""
        self._state = state

    def bootstrap(self, *args: Any, **kwargs: Any) -> None:
        """Logging is set up already, and the registration follows."""

    def register_birth(self) -> None:
        """The lease has registered the worker, and each renewal puts back what has been deleted."""
        self.birth_date = self.last_heartbeat = datetime.now(UTC)

    def request_stop(self, signum: int, frame: object) -> None:
        self.handle_warm_shutdown_request()
        self.stop_working()

    def handle_warm_shutdown_request(self) -> None:
        """The supervisor logs the drain."""

    def teardown(self) -> None:
        self.register_death()

    def register_death(self) -> None:
        """Closing the lease has done that."""


def with_stand_ins(theirs: type[BaseWorker], ours: type[HostedWorker]) -> Any:
    rqs = [cls for cls in stock_classes(theirs) if not issubclass(versions.PerformingWorker, cls)]
    below = type("StandIns", (StandIns, *rqs, ours), {})
    # A subclass may have taken RQ's own method back from its parent, as in `bootstrap = Worker.bootstrap`.
    for_rqs = {
        name: method
        for name, method in vars(StandIns).items()
        if inspect.isfunction(method) and is_stock(getattr(theirs, name, None))
    }
    base: Any = below if issubclass(below, theirs) else type(theirs.__name__, (theirs, below), for_rqs)

    class Worker(base):  # type: ignore[misc]
        """Goes above the app's classes."""

        def perform_job(self, *args: Any, **kwargs: Any) -> object:
            perform, call = super().perform_job, _current_call.get()
            if not call:
                return perform(*args, **kwargs)
            if call.attempt.has_ended:  # by an earlier call
                return False
            if call.has_begun:
                has_succeeded = perform(*args, **kwargs)
                call.limit_what_follows()
                return has_succeeded
            returned = [False]

            def without_a_horse() -> None:
                try:
                    returned[0] = perform(*args, **kwargs)
                except StopRequested:  # as from an exception handler
                    self._stop_requested = True
                    raise

            call.run_once(without_a_horse)
            return returned[0]

        def monitor_work_horse(self, job: Job, *args: Any, **kwargs: Any) -> None:
            """The job needs this thread, so the app's monitor gets another."""
            call = _job_call()
            if not self.loop_methods.has_monitor:
                self.run_horse(call)
                return
            monitor, own_job = super().monitor_work_horse, copy(job)  # a monitor refreshes its job

            def run_monitor() -> None:
                _current_call.set(call)
                try:
                    monitor(own_job, *args, **kwargs)
                except Exception:
                    log.exception("The worker class's monitor of job %r raised. The job goes on", job.id)

            thread = threading.Thread(target=Context().run, args=[run_monitor], name="monitor", daemon=True)
            Context().run(thread.start)  # or it would count as a thread of the job's
            self.run_horse(call)
            thread.join()

    Worker.__name__ = Worker.__qualname__ = theirs.__name__
    return Worker
