"""Calls a job's function, under its time limit and inside the app's contexts."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable, Coroutine
from types import TracebackType
from typing import Any

from rq_delayed.attempts import Attempt
from rq_delayed.rq_adapter.host import Call
from rq_delayed.worker.app import App, entered
from rq_delayed.worker.process.watchdog import Watchdog

# What a function returned, or what it raised. A task that raised SystemExit would stop the event loop.
Ending = tuple[object, BaseException | None]


class Caller:
    def __init__(
        self, app: App, watchdog: Watchdog, complete: Callable[[Coroutine[Any, Any, Ending]], Ending]
    ) -> None:
        """`complete` runs a coroutine to its end, from a thread that has no event loop."""
        self._app, self._host, self._watchdog, self._complete = app, app.host, watchdog, complete
        self._contexts = [*app.framework_contexts, *app.job_contexts]
        self._coroutine_functions: set[tuple[str, type]] = set()
        self._pid = os.getpid()

    def known_coroutine_call(self, attempt: Attempt) -> Call | None:
        """A function's first job starts on a thread, so that no import ever runs on the event loop."""
        if not self._coroutine_functions or attempt.verdict or attempt.claim.left_out:
            return None
        try:
            call = self._host.peek_call(attempt.claim)
            return call if call and (call[0], type(call[1])) in self._coroutine_functions else None
        except BaseException:  # it fails again on its thread, where that is recorded
            return None

    def run(self, attempt: Attempt) -> Ending:
        try:
            try:
                self._watchdog.arm(attempt, self._host.timeout(attempt.claim))
                with entered(self._contexts):
                    call = self._host.peek_call(attempt.claim) or self._host.call(attempt)
                    return self.call(attempt, call), None
            finally:
                self._watchdog.disarm(attempt, ends_run=True)
        except BaseException as error:
            return None, self._caught(attempt, error)

    async def run_as_task(self, attempt: Attempt, call: Call) -> Ending:
        attempt.claim.function = call[0]
        try:
            try:
                self._watchdog.arm(attempt, self._host.timeout(attempt.claim))
                with entered(self._contexts):
                    value, error = await self._await(attempt, self._host.resolve(call)(*call[2], **call[3]))
                    if error is not None:
                        raise error
                    return value, None
            finally:
                self._watchdog.disarm(attempt, ends_run=True)
        except BaseException as error:
            return None, self._caught(attempt, error)

    def call(self, attempt: Attempt, call: Call) -> object:
        """The bare call, for when RQ's `perform_job` sets the time limit."""
        attempt.claim.function = call[0]
        function = self._host.resolve(call)
        try:
            value = function(*call[2], **call[3])
        finally:
            if os.getpid() != self._pid:  # the job forked, and its child must not become a second worker
                os._exit(0)
        if not asyncio.iscoroutine(value):
            return value
        if inspect.iscoroutinefunction(function) and not self._host.overrides.why_perform_job:
            self._coroutine_functions.add((call[0], type(call[1])))
        value, error = self._complete(self._await(attempt, value))
        if error is not None:
            raise error
        return value

    async def _await(self, attempt: Attempt, coroutine: Awaitable[object]) -> Ending:
        around = self._app.around_coroutine
        try:
            try:
                self._watchdog.enter_task(attempt)
                return await (around(coroutine) if around else coroutine), None
            finally:
                self._watchdog.leave_task(attempt)
        except asyncio.CancelledError as error:
            raising = self._watchdog.raising_in(attempt)
            return None, raising.with_traceback(error.__traceback__) if raising else error
        except BaseException as error:
            return None, error

    def _caught(self, attempt: Attempt, error: BaseException) -> BaseException:
        self._watchdog.disarm(attempt, ends_run=True)  # the error may have landed in the first disarm
        self._watchdog.explain(attempt, error)
        return error.with_traceback(_without_our_frames(error))


def _without_our_frames(error: BaseException) -> TracebackType | None:
    """They tell the user nothing, and formatting a traceback is most of what a failure costs."""
    trace = error.__traceback__
    while trace and trace.tb_next and trace.tb_frame.f_code.co_filename == __file__:
        trace = trace.tb_next
    return trace
