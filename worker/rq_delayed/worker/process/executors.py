"""The three places where the `Runner` is called: the main thread, a pool's thread, or a task."""

import asyncio
import decimal
import logging
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextvars import Context, copy_context
from functools import partial
from typing import Any

from redis import RedisError

from rq_delayed.model.attempts import Attempt, OutcomeRejectedError, State
from rq_delayed.rq_adapter.host import Call
from rq_delayed.system.threads import start_vital_thread
from rq_delayed.worker.app import App
from rq_delayed.worker.background import own_tasks
from rq_delayed.worker.process.batcher import Question
from rq_delayed.worker.process.event_loop import EventLoop
from rq_delayed.worker.process.functions import Ending
from rq_delayed.worker.process.thread_pool import ThreadPool
from rq_delayed.worker.process.wiring import Parts
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import Report
from rq_delayed.worker.stops import names_of

log = logging.getLogger(__name__)


def maintain(app: App) -> None:
    try:
        app.host.maintain()
    except RedisError as error:
        app.session.note(error)
    except BaseException:  # it runs the callbacks of dead stock workers' jobs
        log.exception("RQ's maintenance failed")


class Executor:
    """Runs one job at a time on the calling thread, as RQ does."""

    is_inline = True

    def __init__(
        self,
        app: App,
        parts: Parts,
        event_loop: EventLoop,
        variables: Context,
        settings: WorkerSettings,
        report: Report,
    ) -> None:
        self._app, self._report = app, report
        self._runner, self._caller, self._recorder, self._watchdog = parts
        self._event_loop, self._variables, self._overtime = event_loop, variables, settings.overtime
        self._process_lasts = not settings.has_process_per_job
        self._decimal_context = variables.run(decimal.getcontext)
        self._has_warned = False

    def serve(self, claim_loop: Callable[[], None]) -> None:
        """On the main thread, until `claim_loop` returns."""
        claim_loop()

    def room(self, wanted: int) -> int:
        return wanted

    def start(self, attempts: list[Attempt]) -> int:
        self._watchdog.add(attempts)
        if self._process_lasts:
            self._recorder.cleanup.before_jobs()
        elif attempts and not attempts[0].termination:
            self._report.note_job(names_of(attempts[0].claim))
        self._on_thread(*[partial(self._run, attempt) for attempt in attempts])
        return len(attempts)

    def settle(self, question: Question) -> None:
        try:
            self._recorder.settle(question)
        except OutcomeRejectedError as error:
            self._watchdog.add([question.attempt])
            self._on_thread(partial(self._runner.fail_rejected, question.attempt, error))

    def maintain(self, *, in_background: bool) -> None:
        if in_background:
            self._on_thread(partial(maintain, self._app))
        else:
            self._fresh_variables().run(maintain, self._app)

    def _fresh_variables(self) -> Context:
        variables = self._variables.copy()
        if self._process_lasts:  # code changes this one in place, where other context variables are set anew
            variables.run(decimal.setcontext, self._decimal_context.copy())
        return variables

    def _run(self, attempt: Attempt) -> None:
        self._runner.run(attempt)

    def _on_thread(self, *works: Callable[[], None]) -> None:
        for work in works:
            self._fresh_variables().run(work)

    def complete(self, coroutine: Coroutine[Any, Any, Ending]) -> Ending:
        ending = self._event_loop.complete(coroutine)
        # The loop stands still between jobs, so they would go on in some later job's time.
        if (left := self._event_loop.cancel_tasks(self._overtime)) and not self._has_warned:
            self._has_warned = True
            log.warning(
                "A job left tasks running, which end with it: %s. Start lasting ones in a --lifespan",
                ", ".join(sorted(set(left))),
            )
        return ending


class ConcurrentExecutor(Executor):
    """Gives plain functions threads, and keeps the event loop running for coroutines."""

    is_inline = False

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._threads = ThreadPool()

    def serve(self, claim_loop: Callable[[], None]) -> None:
        own_tasks.shared_loop = self._event_loop.get()
        asyncio.set_event_loop(own_tasks.shared_loop)
        has_ended = threading.Event()

        def claim() -> None:
            claim_loop()
            has_ended.set()
            self._event_loop.wake()

        start_vital_thread("claim", claim)
        self._event_loop.run_until(has_ended.is_set)

    def room(self, wanted: int) -> int:
        return self._threads.room(wanted)

    def start(self, attempts: list[Attempt]) -> int:
        for attempt in attempts:
            attempt.claim.unpack_if_small()
        # A known coroutine function goes straight to the event loop, if its arguments are plain data.
        calls = {
            attempt: call for attempt in attempts if (call := self._caller.plain_coroutine_call(attempt))
        }
        if calls:
            self._watchdog.add(calls)
            self._start_tasks(calls)
        others = [attempt for attempt in attempts if attempt not in calls]
        threads = self._threads.grow(len(others))
        for attempt in others[threads:]:
            attempt.move(State.UNSTARTED)
            self._recorder.end(attempt)
        return super().start(others[:threads])

    def _run(self, attempt: Attempt) -> None:
        """Other arguments are unpickled here. A coroutine then moves to the loop, and frees this thread."""
        call, error = self._caller.coroutine_call(attempt)
        if call:
            self._start_tasks({attempt: call})
        elif error is not None:
            self._runner.finish(attempt, (None, error))
        else:
            self._runner.run(attempt)

    def _start_tasks(self, calls: Mapping[Attempt, Call]) -> None:
        self._event_loop.start_soon(
            [(partial(self._run_task, *each), self._fresh_variables()) for each in calls.items()]
        )

    def _on_thread(self, *works: Callable[[], None]) -> None:
        self._threads.submit([partial(self._fresh_variables().run, work) for work in works])

    def complete(self, coroutine: Coroutine[Any, Any, Ending]) -> Ending:
        ending: Future[Ending] = Future()

        async def run() -> None:
            try:
                ending.set_result(await coroutine)
            except BaseException as error:  # a timeout can land in its last lines
                ending.set_result((None, error))

        self._event_loop.start_soon([(run, copy_context())])
        return ending.result()

    async def _run_task(self, attempt: Attempt, call: Call) -> None:
        if ending := await self._runner.run_as_task(attempt, call):
            self._on_thread(partial(self._runner.finish, attempt, ending))
