"""Stops jobs from inside their process: for a timeout, a stop command, or the end of the grace period.

It first raises in the job, so that `finally` runs. A job that goes on is abandoned, and so is one whose
threads or tasks do. The job's subprocesses get SIGTERM with the exception, and SIGKILL once the job has let
it out or is abandoned.
"""

import asyncio
import ctypes
import math
import signal
import time
import traceback
from _thread import allocate_lock, get_ident  # now, before gevent can replace them
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from types import FrameType, TracebackType
from typing import Any, ClassVar, Literal

from rq.timeouts import BaseDeathPenalty, JobTimeoutException

from rq_delayed.errors import Interrupted
from rq_delayed.model.attempts import Attempt, State, current_attempt
from rq_delayed.model.claims import TRIES_WITH_CALLBACKS, Termination, TerminationKind
from rq_delayed.worker import greenlets
from rq_delayed.worker.background.spawned import has_background_work, subprocesses_of
from rq_delayed.worker.background.subprocesses import ProcessTable, send_signal
from rq_delayed.worker.shared import STOP_SIGNAL, Report

# A task that hasn't seen its cancellation by then blocks the event loop.
BLOCKED_LOOP_SECONDS = 0.2
CALLBACK_TIMED_OUT = "A callback exceeded its timeout"


def timeout_message(seconds: float) -> str:
    return f"Task exceeded maximum timeout value ({seconds} seconds)"


def _raise_in_thread(thread: int, exception: type[BaseException] | None) -> None:
    """Takes effect when that thread next runs Python. None withdraws it."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread), exception and ctypes.py_object(exception)
    )


@dataclass(slots=True)
class _TimeLimit:
    """On one call of the app's code: a job's function, or a callback."""

    seconds: float
    thread: int
    greenlet: Any
    task: "asyncio.Task[Any] | None" = None
    raising: BaseException | None = None
    raising_since: float = 0
    is_delivered: bool = True  # false until a signal or a cancellation has brought `raising` to the job
    has_killed: bool = False  # the attempt's subprocesses
    let_out: BaseException | None = None  # by a function whose background work went on

    def deliver(self) -> BaseException | None:
        """Returns `raising` only once, whichever way to the job comes first."""
        if self.is_delivered:
            return None
        self.is_delivered = True
        return self.raising


def _kill_subprocesses(attempt: Attempt, limit: _TimeLimit) -> None:
    if (subprocesses := subprocesses_of(attempt)) and not limit.has_killed:
        limit.has_killed = True
        subprocesses.kill()


def _is_interrupted(attempt: Attempt) -> bool:
    is_stopping = attempt.state is State.STOPPING
    return bool(
        is_stopping and attempt.termination and attempt.termination.kind == TerminationKind.INTERRUPTED
    )


def _format(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))[-10_000:]


class Watchdog:
    def __init__(
        self, report: Report, abandon: Callable[[Attempt], None], *, stop_timeout: float, overtime: float
    ) -> None:
        self._report, self._abandon = report, abandon
        self._stop_timeout, self._overtime = stop_timeout, overtime
        self._lock = allocate_lock()  # also for an attempt's state, until it is finalizing
        self._limits: dict[Attempt, _TimeLimit | None] = {}  # each attempt's latest
        self._deadlines: dict[Attempt, float] = {}  # of the attempts that are in the app's code now
        self._main_thread = get_ident()
        self.on_signal: Callable[[], bool] | None = None  # returns whether the signal was for it

    def handle_signal(self) -> None:
        """Call it on the main thread, before any job can be stopped."""
        signal.signal(STOP_SIGNAL, self._raise_if_asked)

    def add(self, attempts: Iterable[Attempt]) -> None:
        with self._lock:
            self._limits.update(dict.fromkeys(attempts))
            self._report.running = len(self._limits)

    def remove(self, attempt: Attempt) -> None:
        with self._lock:
            self._limits.pop(attempt, None)
            if attempt in self._deadlines:
                self._drop_deadline(attempt)
            self._report.running = len(self._limits)

    @property
    def has_attempts(self) -> bool:
        return bool(self._limits)

    def arm(self, attempt: Attempt, seconds: float) -> None:
        """From here to `disarm`, an exception may be raised at any point in the calling thread or task."""
        with self._lock:
            if attempt.state is State.CLAIMED:
                attempt.move(State.RUNNING)
            elif attempt.state in (State.STOPPING, State.ABANDONED):
                raise Interrupted(attempt.termination and attempt.termination.detail)
            if attempt in self._limits:  # and not a task or a thread that has outlived its job
                self._limits[attempt] = _TimeLimit(seconds, get_ident(), greenlets.current())
                self._set_deadline(attempt, time.monotonic() + seconds if 0 < seconds < 1e18 else math.inf)

    def disarm(self, attempt: Attempt, *, ends_run: bool = False) -> None:
        with self._lock:
            if (limit := self._limits.get(attempt)) and limit.raising:
                limit.is_delivered = True
                if limit.thread != self._main_thread:
                    _raise_in_thread(limit.thread, None)
            self._drop_deadline(attempt)
            if ends_run and attempt.state in (State.CLAIMED, State.RUNNING):
                attempt.move(State.FINALIZING)
                self._report.has_returned = True
        if limit and limit.raising:
            _kill_subprocesses(attempt, limit)

    def raising_in(self, attempt: Attempt) -> BaseException | None:
        limit = self._limits.get(attempt)
        return limit.raising if limit else None

    def has_work_left(self, attempt: Attempt, error: BaseException) -> bool:
        """Whether a job that was cut short, and has raised `error`, is still at work in the background."""
        limit = self._limits.get(attempt)
        if attempt.state is State.ABANDONED:
            return has_background_work(attempt)
        if not (limit and limit.raising) or _is_interrupted(attempt):
            return False
        _kill_subprocesses(attempt, limit)  # a thread may be waiting for one
        limit.let_out = error
        return has_background_work(attempt)

    def explain(self, attempt: Attempt, error: BaseException) -> None:
        """Only a bare class can be raised in another thread. This gives it its message."""
        raising = self.raising_in(attempt)
        if raising and type(error) is type(raising) and not error.args:
            error.args = raising.args

    def enter_task(self, attempt: Attempt) -> None:
        """From now on the attempt is stopped by cancelling the current task."""
        with self._lock:
            if limit := self._limits.get(attempt):
                if limit.raising:
                    raise limit.raising
                limit.task = asyncio.current_task()

    def leave_task(self, attempt: Attempt) -> None:
        with self._lock:
            if limit := self._limits.get(attempt):
                limit.task = None

    def stop(
        self, termination: Termination, *, matching: Callable[[Attempt], bool] = lambda attempt: True
    ) -> list[Attempt]:
        """Returns the attempts that it was not too late for."""
        stopped, raising = [], {}
        with self._lock:
            for attempt, limit in self._limits.items():
                if attempt.state in (State.CLAIMED, State.RUNNING) and matching(attempt):
                    attempt.termination = termination
                    attempt.move(State.STOPPING)
                    stopped.append(attempt)
                    # One that has timed out is left to end, unless that may take longer than a stop does.
                    is_ending = limit and limit.raising and self._overtime <= self._stop_timeout
                    if limit and attempt in self._deadlines and not is_ending:
                        self._set_deadline(attempt, time.monotonic())
                        raising[attempt] = Interrupted(termination.detail)
                    self._report.is_stopping = True
            self._raise_in_all(raising)
        return stopped

    def stop_from_within(self, attempt: Attempt, termination: Termination) -> bool:
        """For a caller that is in the job's function, and raises by itself. False if it is too late."""
        with self._lock:
            # It is still claimed under a worker class that sets no time limit.
            if attempt.state not in (State.CLAIMED, State.RUNNING) or self.raising_in(attempt):
                return False
            attempt.termination = termination
            attempt.move(State.STOPPING)
            return True

    def run_once(self) -> None:
        now = time.monotonic()
        if now < self._report.deadline:
            return
        timed_out, abandoned = {}, []
        with self._lock:
            for attempt in [attempt for attempt, deadline in self._deadlines.items() if deadline <= now]:
                limit = self._limits[attempt]
                assert limit
                if not limit.raising:
                    timed_out[attempt] = JobTimeoutException(timeout_message(limit.seconds))
                elif now - limit.raising_since > self._time_to_end():
                    _kill_subprocesses(attempt, limit)
                    if self._give_up_on(attempt, limit):
                        abandoned.append(attempt)
                elif not limit.is_delivered and now - limit.raising_since > BLOCKED_LOOP_SECONDS:
                    signal.pthread_kill(self._main_thread, STOP_SIGNAL)
            self._raise_in_all(timed_out)
        for attempt in abandoned:
            greenlets.call(partial(self._abandon, attempt))

    def _time_to_end(self) -> float:
        """The two differ only in a process that has one job."""
        return self._stop_timeout if self._report.is_stopping else self._overtime

    def _raise_in_all(self, exceptions: Mapping[Attempt, BaseException]) -> None:
        """Subprocesses are looked for first, since a job that unwinds kills a shell and orphans its commands.

        They are signalled last, or the job could take their end for a result.
        """
        table = cache(ProcessTable)
        pids = [
            pid
            for attempt in exceptions
            if (subprocesses := subprocesses_of(attempt))
            for pid in subprocesses.find(table())
        ]
        for attempt, exception in exceptions.items():
            limit = self._limits[attempt]
            assert limit
            self._raise(limit, exception)
        send_signal(pids, signal.SIGTERM)

    def _raise(self, limit: _TimeLimit, exception: BaseException) -> None:
        limit.raising, limit.raising_since = exception, time.monotonic()
        if task := limit.task:
            limit.is_delivered = False
            task.get_loop().call_soon_threadsafe(self._cancel, limit)
        elif greenlets.is_patched():
            limit.is_delivered = False
            greenlets.throw_soon(limit.greenlet, limit.deliver)
        elif limit.thread == self._main_thread:
            limit.is_delivered = False
            signal.pthread_kill(self._main_thread, STOP_SIGNAL)
        else:
            _raise_in_thread(limit.thread, type(exception))

    @staticmethod
    def _cancel(limit: _TimeLimit) -> None:
        if limit.task and limit.deliver():
            limit.task.cancel()

    def _raise_if_asked(self, signum: int, frame: FrameType | None) -> None:
        if self.on_signal and self.on_signal():
            return
        attempt = current_attempt.get()  # of whatever the main thread is running
        limit = attempt and self._limits.get(attempt)
        if limit and (exception := limit.deliver()):
            raise exception

    def _give_up_on(self, attempt: Attempt, limit: _TimeLimit) -> bool:
        if _is_interrupted(attempt):
            return False  # the supervisor is about to kill this process
        self._drop_deadline(attempt)
        if not attempt.has_ended:
            attempt.termination = self._termination_of(attempt, limit)
            attempt.move(State.ABANDONED)
        return True

    def _termination_of(self, attempt: Attempt, limit: _TimeLimit) -> Termination:
        detail = f"it went on for {self._time_to_end():g} s after it was told to stop"
        if limit.let_out:
            detail = (
                f"threads or tasks that it had started went on for {self._time_to_end():g} s."
                f" Its function had ended with:\n{_format(limit.let_out)}"
            )
        if attempt.state is not State.FINALIZING:
            return attempt.termination or Termination(TerminationKind.TIMEOUT, detail)
        # It is a callback that hangs. If that is the one for a failure, it must not be called again.
        if attempt.termination:
            tries = max(TRIES_WITH_CALLBACKS, attempt.termination.failed_tries + 1)
            return replace(attempt.termination, failed_tries=tries)
        detail = f"{CALLBACK_TIMED_OUT} ({limit.seconds} seconds), and {detail}"
        if (error := attempt.hosted and attempt.hosted.error) is None:
            return Termination(TerminationKind.TIMEOUT, detail)
        detail = f"{detail}. It was called for:\n{_format(error)}"
        return Termination(TerminationKind.TIMEOUT, detail, TRIES_WITH_CALLBACKS)

    # The report is always exact, because the next job may hold the GIL for as long as it runs.
    def _set_deadline(self, attempt: Attempt, deadline: float) -> None:
        if attempt in self._deadlines:
            self._drop_deadline(attempt)
        self._deadlines[attempt] = deadline
        if deadline < self._report.deadline:
            self._report.deadline = deadline

    def _drop_deadline(self, attempt: Attempt) -> None:
        if self._deadlines.pop(attempt, None) == self._report.deadline:
            self._report.deadline = min(self._deadlines.values()) if self._deadlines else math.inf


class WatchdogPenalty(BaseDeathPenalty):
    """How RQ's own code sets a time limit on a job or a callback, on any thread."""

    watchdog: ClassVar[Watchdog]

    def __enter__(self) -> None:
        if attempt := current_attempt.get():
            self.watchdog.arm(attempt, self._timeout)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> Literal[False]:
        if attempt := current_attempt.get():
            self.watchdog.disarm(attempt)
            if error is not None:
                self.watchdog.explain(attempt, error)
        return False
