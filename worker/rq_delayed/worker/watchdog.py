"""Stops jobs from inside their process: for a timeout, a stop command, or the end of the grace period.

It first raises in the job, so that `finally` runs. A job that goes on is abandoned.
"""

import asyncio
import ctypes
import math
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import ClassVar, Literal

from rq.timeouts import BaseDeathPenalty, JobTimeoutException

from rq_delayed.errors import Interrupted
from rq_delayed.store.claims import Verdict, VerdictKind
from rq_delayed.worker.attempt import Attempt, current_attempt
from rq_delayed.worker.board import Cell

# Not SIGALRM, which jobs use and reset themselves. Left at its default, this one does no harm.
STOP_SIGNAL = signal.SIGURG
# A task that hasn't seen its cancellation by then blocks the event loop.
BLOCKED_LOOP_SECONDS = 0.2


def timeout_message(seconds: float) -> str:
    return f"Task exceeded maximum timeout value ({seconds} seconds)"


def _raise_in_thread(thread: int, exception: type[BaseException] | None) -> None:
    """Takes effect when that thread next runs Python. None withdraws it."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread), exception and ctypes.py_object(exception)
    )


def _raise_if_asked(signum: int, frame: FrameType | None) -> None:
    attempt = current_attempt.get()  # of whatever the main thread is running
    if attempt and attempt.raise_on_signal and attempt.raising:
        attempt.raise_on_signal = False
        raise attempt.raising


class Watchdog:
    def __init__(self, cell: Cell, stop_timeout: float, abandon: Callable[[Attempt, Verdict], None]) -> None:
        self._cell, self._stop_timeout, self._abandon = cell, stop_timeout, abandon
        self._lock = threading.Lock()
        self._attempts: set[Attempt] = set()
        self._deadlines: dict[Attempt, float] = {}  # of the attempts that are in the app's code now
        self._main_thread = threading.get_ident()
        signal.signal(STOP_SIGNAL, _raise_if_asked)

    def add(self, attempts: list[Attempt]) -> None:
        with self._lock:
            self._attempts.update(attempts)
            self._cell.running = len(self._attempts)

    def remove(self, attempt: Attempt) -> None:
        with self._lock:
            self._attempts.discard(attempt)
            self._cell.running = len(self._attempts)

    def arm(self, attempt: Attempt, seconds: float) -> None:
        """From here to `disarm`, an exception may be raised at any point in the calling thread or task."""
        with self._lock:
            if attempt.stop_reason and not attempt.has_run:
                raise Interrupted(attempt.stop_reason.detail)
            attempt.thread, attempt.limit, attempt.raising = threading.get_ident(), seconds, None
            self._set_deadline(attempt, time.monotonic() + seconds if seconds > 0 else math.inf)

    def disarm(self, attempt: Attempt, *, has_run: bool = False) -> None:
        with self._lock:
            attempt.raise_on_signal = False
            if attempt.raising and attempt.thread != self._main_thread:
                _raise_in_thread(attempt.thread, None)
            attempt.has_run |= has_run
            self._drop_deadline(attempt)

    def enter_task(self, attempt: Attempt) -> None:
        """From now on the attempt is stopped by cancelling the current task."""
        with self._lock:
            if attempt.raising:
                raise attempt.raising
            attempt.task = asyncio.current_task()

    def leave_task(self, attempt: Attempt) -> None:
        with self._lock:
            attempt.task = None

    def stop(self, reason: Verdict, *, matching: Callable[[Attempt], bool] = lambda attempt: True) -> None:
        with self._lock:
            for attempt in filter(matching, self._attempts):
                if attempt.has_run or attempt.stop_reason:
                    continue
                attempt.stop_reason = reason
                if attempt in self._deadlines and not attempt.raising:
                    self._set_deadline(attempt, time.monotonic())
                    self._raise(attempt, Interrupted(reason.detail))

    def run_once(self) -> None:
        now = time.monotonic()
        if now < self._cell.deadline:
            return
        with self._lock:
            for attempt in [attempt for attempt, deadline in self._deadlines.items() if deadline <= now]:
                if not attempt.raising:
                    self._raise(attempt, JobTimeoutException(timeout_message(attempt.limit)))
                elif now - attempt.raising_since > self._stop_timeout:
                    self._give_up_on(attempt)
                elif attempt.raise_on_signal and now - attempt.raising_since > BLOCKED_LOOP_SECONDS:
                    signal.pthread_kill(self._main_thread, STOP_SIGNAL)

    def _raise(self, attempt: Attempt, exception: BaseException) -> None:
        attempt.raising, attempt.raising_since = exception, time.monotonic()
        if task := attempt.task:
            attempt.raise_on_signal = True
            task.get_loop().call_soon_threadsafe(self._cancel, attempt)
        elif attempt.thread == self._main_thread:
            attempt.raise_on_signal = True
            signal.pthread_kill(self._main_thread, STOP_SIGNAL)
        else:
            _raise_in_thread(attempt.thread, type(exception))

    @staticmethod
    def _cancel(attempt: Attempt) -> None:
        if attempt.task and attempt.raise_on_signal:
            attempt.raise_on_signal = False
            attempt.task.cancel()

    def _give_up_on(self, attempt: Attempt) -> None:
        if attempt.stop_reason and attempt.stop_reason.kind == VerdictKind.INTERRUPTED:
            return  # the supervisor is about to kill this process
        attempt.abandoned = True
        self._drop_deadline(attempt)
        detail = f"it went on for {self._stop_timeout:g} s after it was told to stop"
        self._abandon(attempt, attempt.stop_reason or Verdict(VerdictKind.TIMEOUT, detail))

    # The cell is always exact, because the next job may hold the GIL for as long as it runs.
    def _set_deadline(self, attempt: Attempt, deadline: float) -> None:
        self._drop_deadline(attempt)
        self._deadlines[attempt] = deadline
        if deadline < self._cell.deadline:
            self._cell.deadline = deadline

    def _drop_deadline(self, attempt: Attempt) -> None:
        if self._deadlines.pop(attempt, None) == self._cell.deadline:
            self._cell.deadline = min(self._deadlines.values(), default=math.inf)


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
            if error:
                attempt.explain(error)
        return False
