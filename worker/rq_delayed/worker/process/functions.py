"""Calls a job's function, under its time limit and inside the app's contexts."""

import asyncio
import inspect
import os
import time
from collections.abc import Awaitable, Callable, Coroutine
from types import TracebackType
from typing import Any

from rq_delayed.model.attempts import Attempt
from rq_delayed.model.calls import name_of
from rq_delayed.rq_adapter.host import Call
from rq_delayed.worker.app import App, entered
from rq_delayed.worker.process.watchdog import Watchdog

# What a function returned, or what it raised. A task that raised SystemExit would stop the event loop.
Ending = tuple[object, BaseException | None]
# Runs a coroutine to its end, from a thread that has no running event loop.
Complete = Callable[[Coroutine[Any, Any, Ending]], Ending]
BACKGROUND_POLL_SECONDS = 0.02


class Caller:
    def __init__(self, app: App, watchdog: Watchdog, complete: Complete, *, process_lasts: bool) -> None:
        self._app, self._host, self._watchdog, self._complete = app, app.host, watchdog, complete
        self._contexts = [*app.framework_contexts, *app.job_contexts]
        self._process_lasts = process_lasts
        # A function's first job starts on a thread, so that no import ever runs on the event loop.
        self._coroutine_functions: dict[str, set[type]] = {}  # and the types of their instances

    def plain_coroutine_call(self, attempt: Attempt) -> Call | None:
        """The call, if it can go straight to the event loop. This runs none of the app's code."""
        if not self._may_be_task(attempt):
            return None
        return self._if_coroutine(self._host.plain_call(attempt.claim))

    def coroutine_call(self, attempt: Attempt) -> tuple[Call | None, BaseException | None]:
        """The same for any arguments, on a thread that may block. Or else what has cut the job short."""
        if not self._may_be_task(attempt):
            return None, None
        try:
            try:
                self._watchdog.arm(attempt, self._host.timeout(attempt.claim))
                is_known = self._host.function_name(attempt.claim) in self._coroutine_functions
                return self._if_coroutine(self._host.peek_call(attempt.claim)) if is_known else None, None
            finally:
                self._watchdog.disarm(attempt)
        except BaseException as error:
            # `run` meets any other error again, and records it.
            return None, self._caught(attempt, error) if self._watchdog.raising_in(attempt) else None

    def _may_be_task(self, attempt: Attempt) -> bool:
        return bool(self._coroutine_functions) and not (attempt.termination or attempt.claim.left_out)

    def _if_coroutine(self, call: Call | None) -> Call | None:
        return call if call and type(call[1]) in self._coroutine_functions.get(call[0], ()) else None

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
        attempt.claim.function = name_of(call[0], call[1])
        try:
            try:
                self._watchdog.arm(attempt, self._host.timeout(attempt.claim))
                with entered(self._contexts):
                    value, error = await self._await(attempt, self._host.resolve(call)(*call[2], **call[3]))
                    if error is not None:
                        while self._watchdog.has_work_left(attempt, error):
                            await asyncio.sleep(BACKGROUND_POLL_SECONDS)
                        raise error
                    return value, None
            finally:
                self._watchdog.disarm(attempt, ends_run=True)
        except BaseException as error:
            return None, self._caught(attempt, error)

    def call(self, attempt: Attempt, call: Call) -> object:
        """The bare call, for when RQ's `perform_job` sets the time limit."""
        try:
            return self._call(attempt, call)
        except BaseException as error:
            # If that takes too long, the watchdog has the process replaced.
            while self._process_lasts and self._watchdog.has_work_left(attempt, error):
                time.sleep(BACKGROUND_POLL_SECONDS)
            raise

    def _call(self, attempt: Attempt, call: Call) -> object:
        attempt.claim.function = name_of(call[0], call[1])
        function, pid = self._host.resolve(call), os.getpid()
        try:
            value = function(*call[2], **call[3])
        finally:
            if os.getpid() != pid:  # the job forked, and its child must not become a second worker
                os._exit(0)
        if not asyncio.iscoroutine(value):
            return value
        if inspect.iscoroutinefunction(function) and not self._host.overrides.why_perform_job:
            self._coroutine_functions.setdefault(call[0], set()).add(type(call[1]))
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
