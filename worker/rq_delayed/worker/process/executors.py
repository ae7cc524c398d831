"""Gives each attempt the place where its function belongs: a thread, or a task on the event loop."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from redis import RedisError

from rq_delayed.attempts import Attempt, OutcomeRejectedError, State
from rq_delayed.rq_adapter.host import Call
from rq_delayed.store.session import Session
from rq_delayed.worker.app import App
from rq_delayed.worker.process.batches import Question
from rq_delayed.worker.process.functions import Caller, Ending
from rq_delayed.worker.process.recorder import BatchRecorder
from rq_delayed.worker.process.runner import Runner
from rq_delayed.worker.process.thread_pool import ThreadPool
from rq_delayed.worker.process.watchdog import Watchdog
from rq_delayed.worker.settings import WorkerSettings

log = logging.getLogger(__name__)


class Executor:
    """Runs one job at a time on the calling thread, as RQ does."""

    def __init__(
        self,
        *,
        app: App,
        settings: WorkerSettings,
        session: Session,
        recorder: BatchRecorder,
        watchdog: Watchdog,
    ) -> None:
        self._host, self._session, self._recorder, self._watchdog = app.host, session, recorder, watchdog
        self._caller = Caller(app, watchdog, self._complete)
        self._runner = Runner(
            app=app, settings=settings, session=session, caller=self._caller, recorder=recorder
        )
        self._variables = contextvars.copy_context()  # each job starts from what the app set while loading

    def room(self, wanted: int) -> int:
        return wanted

    def start(self, attempts: list[Attempt]) -> int:
        self._watchdog.add(attempts)
        self._recorder.housekeeper.before_jobs()
        self._on_thread(*[partial(self._runner.run, attempt) for attempt in attempts])
        return len(attempts)

    def settle(self, question: Question) -> None:
        try:
            self._recorder.settle(question)
        except OutcomeRejectedError as error:
            self._watchdog.add([question.attempt])
            self._on_thread(partial(self._runner.fail_rejected, question.attempt, error))

    def maintain(self, *, in_background: bool) -> None:
        if in_background:
            self._on_thread(self._maintain)
        else:
            self._variables.copy().run(self._maintain)

    def _on_thread(self, *works: Callable[[], None]) -> None:
        for work in works:
            self._variables.copy().run(work)

    def _complete(self, coroutine: Coroutine[Any, Any, Ending]) -> Ending:
        return asyncio.run(coroutine)

    def _maintain(self) -> None:
        try:
            self._host.maintain()
        except RedisError as error:
            self._session.note(error)
        except BaseException:  # it runs the callbacks of dead stock workers' jobs
            log.exception("RQ's maintenance failed")


class ConcurrentExecutor(Executor):
    """Gives plain functions threads, and has coroutines share one event loop.

    The loop has the main thread, the only one on which a signal can break a coroutine's blocking call.
    """

    def __init__(self, *, settings: WorkerSettings, **parts: Any) -> None:
        super().__init__(settings=settings, **parts)
        self._event_loop = asyncio.new_event_loop()
        self._tasks: dict[Attempt, asyncio.Task[None]] = {}  # the loop holds them only weakly
        self._threads = ThreadPool()
        # asyncio's default has 32 threads at most, which would cap the jobs in `asyncio.to_thread`.
        self._event_loop.set_default_executor(ThreadPoolExecutor(settings.concurrency + 32, "asyncio"))

    def run_forever(self) -> NoReturn:
        asyncio.set_event_loop(self._event_loop)
        while True:  # a job's stray task may raise SystemExit, or stop the loop
            with suppress(SystemExit, KeyboardInterrupt):
                self._event_loop.run_forever()

    def room(self, wanted: int) -> int:
        return self._threads.room(wanted)

    def start(self, attempts: list[Attempt]) -> int:
        for attempt in attempts:
            attempt.claim.unpack_if_small()
        calls = {
            attempt: call for attempt in attempts if (call := self._caller.known_coroutine_call(attempt))
        }
        if calls:
            self._watchdog.add(calls)
            self._event_loop.call_soon_threadsafe(self._start_tasks, calls)
        others = [attempt for attempt in attempts if attempt not in calls]
        threads = self._threads.grow(len(others))
        for attempt in others[threads:]:
            attempt.move(State.UNSTARTED)
            self._recorder.end(attempt)
        return super().start(others[:threads])

    def _on_thread(self, *works: Callable[[], None]) -> None:
        self._threads.submit([partial(self._variables.copy().run, work) for work in works])

    def _complete(self, coroutine: Coroutine[Any, Any, Ending]) -> Ending:
        return asyncio.run_coroutine_threadsafe(coroutine, self._event_loop).result()

    def _start_tasks(self, calls: dict[Attempt, Call]) -> None:
        for attempt, call in calls.items():
            running = self._run_task(attempt, call)
            self._tasks[attempt] = self._event_loop.create_task(running, context=self._variables.copy())

    async def _run_task(self, attempt: Attempt, call: Call) -> None:
        self._runner.begin(attempt)
        ending = await self._caller.run_as_task(attempt, call)
        del self._tasks[attempt]
        if not self._runner.commit_if_plain(attempt, ending):
            self._on_thread(partial(self._runner.conclude, attempt, ending))
