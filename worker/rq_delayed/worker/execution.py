"""Runs an attempt where its function belongs: on a thread, or as a task on the event loop."""

import asyncio
import contextvars
import inspect
import logging
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, NoReturn

from rq_delayed.logs import printable
from rq_delayed.store.claims import Call
from rq_delayed.store.current_job import set_current_job
from rq_delayed.threads import vital
from rq_delayed.worker.app import App, entered
from rq_delayed.worker.attempt import Attempt, current_attempt
from rq_delayed.worker.job_log import log, log_job
from rq_delayed.worker.recorder import Recorder
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.watchdog import Watchdog

Outcome = tuple[object, BaseException | None]


class Executor:
    """Runs one job at a time on the calling thread, as RQ does."""

    def __init__(
        self, app: App, watchdog: Watchdog, settings: WorkerSettings, ended: Callable[[Attempt], None]
    ) -> None:
        self._app, self._host, self._watchdog, self._ended = app, app.host, watchdog, ended
        self._recorder = Recorder(app, watchdog, settings)
        contexts = [*app.framework_contexts, *app.job_contexts]
        self._contexts = partial(entered, contexts) if contexts else nullcontext
        self._has_one_job = settings.max_jobs_per_process == 1
        self._variables = contextvars.copy_context()  # each job starts from what the app set while loading
        self._logs_jobs = log.isEnabledFor(logging.INFO)
        self._logs_descriptions = not settings.disable_job_desc_logging
        self._coroutine_functions: set[tuple[str, type]] = set()
        self._pid = os.getpid()

    def start(self, attempts: list[Attempt]) -> None:
        self._watchdog.add(attempts)
        for attempt in attempts:
            self.on_thread(partial(self._run, attempt))

    def record_with_dependents(self, attempt: Attempt) -> None:
        attempt.success = None
        self._watchdog.add([attempt])
        self.on_thread(partial(self._record, attempt, None))

    def on_thread(self, work: Callable[[], None]) -> None:
        self._variables.copy().run(work)

    def _complete(self, coroutine: Any) -> Outcome:
        outcome: Outcome = asyncio.run(coroutine)
        return outcome

    def _run(self, attempt: Attempt) -> None:
        self._begin(attempt)
        if verdict := attempt.claim.verdict:
            self._recorder.record_verdict(attempt, verdict)
        elif self._app.through_rq:
            self._recorder.run_and_record(attempt, partial(self._call, attempt))
        else:
            error = None
            try:
                try:
                    self._watchdog.arm(attempt, attempt.claim.timeout(self._host.queue_class))
                    with self._contexts():
                        attempt.value = self._call(attempt)
                finally:
                    self._watchdog.disarm(attempt, has_run=True)
            except BaseException as raised:
                error = self._caught(attempt, raised)
            if not self._needs_no_recorder(attempt, error):
                self._recorder.record_outcome(attempt, error)
        self._end(attempt)

    def _record(self, attempt: Attempt, error: BaseException | None) -> None:
        self._bind(attempt)
        self._recorder.record_outcome(attempt, error)
        self._end(attempt)

    def _call(self, attempt: Attempt) -> object:
        call = attempt.call or self._decode(attempt)
        function = self._host.resolve(call)
        try:
            value = function(*call[2], **call[3])
        finally:
            if os.getpid() != self._pid:  # the job forked, and its child must not become a second worker
                os._exit(0)
        if not asyncio.iscoroutine(value):
            return value
        if inspect.iscoroutinefunction(function):
            self._coroutine_functions.add((call[0], type(call[1])))
        value, error = self._complete(self._await(attempt, value))
        if error:
            raise error
        return value

    def _decode(self, attempt: Attempt) -> Call:
        if not self._app.through_rq:
            with suppress(Exception):
                return attempt.claim.call(self._host.serializer)
        job = attempt.job()  # raises what RQ would for a damaged payload
        return str(job.func_name), job.instance, job.args, job.kwargs

    async def _await(self, attempt: Attempt, coroutine: Awaitable[object]) -> Outcome:
        """Returns the error too: a task that raises SystemExit would stop the event loop."""
        around = self._app.around_coroutine
        try:
            try:
                self._watchdog.enter_task(attempt)
                return await (around(coroutine) if around else coroutine), None
            finally:
                self._watchdog.leave_task(attempt)
        except asyncio.CancelledError as error:
            return None, attempt.raising.with_traceback(error.__traceback__) if attempt.raising else error
        except BaseException as error:
            return None, error

    def _caught(self, attempt: Attempt, error: BaseException) -> BaseException:
        self._watchdog.disarm(attempt, has_run=True)  # the error may have landed in the first disarm
        attempt.explain(error)
        return error

    def _needs_no_recorder(self, attempt: Attempt, error: BaseException | None) -> bool:
        if attempt.abandoned:
            return True
        if error or attempt.stop_reason or attempt.changed_its_job:
            return False
        attempt.success = self._host.plain_success(attempt.claim, attempt.value)
        if attempt.success and self._logs_jobs:
            log_job(logging.INFO, attempt.claim, f"ended as finished after {attempt.claim.elapsed:.3f} s")
        return attempt.success is not None

    def _bind(self, attempt: Attempt) -> None:
        current_attempt.set(attempt)
        set_current_job(attempt.job)

    def _begin(self, attempt: Attempt) -> None:
        self._bind(attempt)
        if self._has_one_job:  # only then: the C library never frees a value of the environment
            os.environ["RQ_JOB_ID"] = attempt.claim.job_id
        if self._logs_jobs and not attempt.claim.verdict:
            description = f": {printable(attempt.claim.description)}" if self._logs_descriptions else ""
            log_job(logging.INFO, attempt.claim, f"started{description}")

    def _end(self, attempt: Attempt) -> None:
        self._watchdog.remove(attempt)
        if not attempt.abandoned:
            self._ended(attempt)


class ConcurrentExecutor(Executor):
    """Gives plain functions threads, and has coroutines share one event loop.

    The loop has the main thread, the only one on which a signal can break a coroutine's blocking call.
    """

    def __init__(
        self, app: App, watchdog: Watchdog, settings: WorkerSettings, ended: Callable[[Attempt], None]
    ) -> None:
        super().__init__(app, watchdog, settings, ended)
        self._loop = asyncio.new_event_loop()
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds them only weakly
        # The claim loop bounds the jobs. The spare threads are for maintenance and abandoned jobs.
        self._threads = ThreadPoolExecutor(2 * settings.concurrency + 1, "job")
        # asyncio's default has 32 threads at most, which would cap the jobs in `asyncio.to_thread`.
        self._loop.set_default_executor(ThreadPoolExecutor(settings.concurrency + 32, "asyncio"))

    def run_forever(self) -> NoReturn:
        asyncio.set_event_loop(self._loop)
        while True:  # a job's stray task may raise SystemExit, or stop the loop
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()

    def start(self, attempts: list[Attempt]) -> None:
        coroutines = [attempt for attempt in attempts if self._is_known_coroutine(attempt)]
        if coroutines:
            self._watchdog.add(coroutines)
            self._loop.call_soon_threadsafe(self._start_tasks, coroutines)
        if len(coroutines) < len(attempts):
            on_loop = set(coroutines)
            super().start([attempt for attempt in attempts if attempt not in on_loop])

    def on_thread(self, work: Callable[[], None]) -> None:
        self._threads.submit(self._variables.copy().run, vital("job", work))

    def _complete(self, coroutine: Any) -> Outcome:
        outcome: Outcome = asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
        return outcome

    def _is_known_coroutine(self, attempt: Attempt) -> bool:
        """A function's first job starts on a thread, so that no import ever runs on the event loop."""
        if not self._coroutine_functions or self._app.through_rq or attempt.claim.verdict:
            return False
        try:
            call = attempt.call = attempt.claim.call(self._host.serializer)
            return (call[0], type(call[1])) in self._coroutine_functions
        except BaseException:  # it fails again on its thread, where that is recorded
            return False

    def _start_tasks(self, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            task = self._loop.create_task(self._run_as_task(attempt), context=self._variables.copy())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _run_as_task(self, attempt: Attempt) -> None:
        self._begin(attempt)
        assert attempt.call
        _, _, args, kwargs = attempt.call
        error = None
        try:
            try:
                self._watchdog.arm(attempt, attempt.claim.timeout(self._host.queue_class))
                with self._contexts():
                    coroutine = self._host.resolve(attempt.call)(*args, **kwargs)
                    attempt.value, error = await self._await(attempt, coroutine)
                    if error:
                        raise error
            finally:
                self._watchdog.disarm(attempt, has_run=True)
        except BaseException as raised:
            error = self._caught(attempt, raised)
        if self._needs_no_recorder(attempt, error):
            self._end(attempt)
        else:
            self.on_thread(partial(self._record, attempt, error))
