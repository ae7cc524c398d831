"""What a process needs to run jobs itself, whether it lasts or is a work horse."""

import logging
import os
from _thread import allocate_lock  # now, before gevent can replace it
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from time import sleep  # now, before gevent can replace it
from typing import NamedTuple, Protocol

from redis import RedisError

from rq_delayed.model.attempts import Attempt
from rq_delayed.store.leases.lease import Lease
from rq_delayed.store.notes.saving import save_notes
from rq_delayed.system.threads import start_real_thread, try_vital_thread
from rq_delayed.worker.app import App
from rq_delayed.worker.background.spawned import Spawned
from rq_delayed.worker.exit_handlers import flush_buffers, run_exit_handlers
from rq_delayed.worker.patches.gevent_hook import GeventHook
from rq_delayed.worker.patches.job_logs import copy_records_to_attempts
from rq_delayed.worker.process import sigterm
from rq_delayed.worker.process.checkpoint_saver import Saver
from rq_delayed.worker.process.checkpoints import Checkpointer
from rq_delayed.worker.process.event_loop import EventLoop
from rq_delayed.worker.process.executors import ConcurrentExecutor, Executor
from rq_delayed.worker.process.job_log import log_job
from rq_delayed.worker.process.lifespans import Lifespans
from rq_delayed.worker.process.recorder import Sender
from rq_delayed.worker.process.reporter import Reporter
from rq_delayed.worker.process.runner import RunOptions
from rq_delayed.worker.process.watchdog import Watchdog
from rq_delayed.worker.process.wiring import wire
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import END_OF_GRACE, POLL_SECONDS, Flags, Phase, Report
from rq_delayed.worker.stops import Stop, names_of

FIRST_LOOK_SECONDS = 1


class Setting(NamedTuple):
    """What a job process and its work horses have in common."""

    app: App
    settings: WorkerSettings
    flags: Flags
    report: Report
    lease: Lease


class Loop(Sender, Protocol):
    """The `ClaimLoop`, which says what these methods promise, or a work horse's way to it."""

    def release(self, attempt: Attempt) -> None: ...

    def close(self, last_phase: Phase = Phase.DONE) -> None: ...


class LocalJobs:
    def __init__(self, setting: Setting, loop: Loop) -> None:
        self._app, self._settings, self._flags, self._report, self._lease = setting
        settings, self._loop = setting.settings, loop
        self._watchdog = Watchdog(
            self._report, self._abandon, stop_timeout=settings.stop_timeout, overtime=settings.overtime
        )
        self._checkpointer = Checkpointer(Saver(self._lease), self._watchdog, lambda: self._flags.draining)
        self._parts = wire(
            self._app,
            RunOptions(
                has_process_per_job=settings.has_process_per_job,
                logs_start=not settings.uses_horses,
                logs_description=not settings.disable_job_desc_logging,
                on_interrupt=settings.on_interrupt,
                keeps_all_logs=settings.keep_logs == "all",
            ),
            lease=self._lease,
            sender=loop,
            watchdog=self._watchdog,
            checkpointer=self._checkpointer,
            reporter=Reporter(self._lease),
            complete=lambda coroutine: self.executor.complete(coroutine),  # the lifespans decide on which
        )
        self._still_running: list[Attempt] = []  # abandoned, and another job waits for their end
        self._is_forker = self._is_watching = False
        self._has_looked = allocate_lock()  # held until the watchdog has
        self._has_looked.acquire()
        self._variables = copy_context()  # each job starts from what the app and its lifespans have set
        self._event_loop = EventLoop(self._lease.terms.slots)
        self._lifespans = Lifespans(
            self._event_loop, self._variables, on_early_end=partial(loop.close, Phase.UNFIT)
        )

    def enter(self) -> None:
        """Raises `SetupError` if a lifespan does."""
        if self._settings.keep_logs != "none":
            copy_records_to_attempts()
        Spawned.is_only_job = self._settings.has_process_per_job
        self._watchdog.handle_signal()
        sigterm.handle_signals(self._flags, self._loop.close, self._runs_own_job)
        os.register_at_fork(after_in_child=self._after_fork)
        self._lifespans.enter(self._app.lifespans)
        is_inline = self._lease.terms.slots == 1 and not self._lifespans.needs_event_loop
        self.executor: Executor = (Executor if is_inline else ConcurrentExecutor)(
            self._app, self._parts, self._event_loop, self._variables, self._settings, self._report
        )
        self._parts.recorder.cleanup.remember(process_lasts=not self._settings.has_process_per_job)
        GeventHook.end_process = self._loop.close
        # RQ's pool replaces a worker that has stopped.
        self._app.host.on_stop_request(self._loop.close if self._app.is_pool else self._flags.ask_for_drain)

    def serve(self, take_jobs: Callable[[Executor], None]) -> None:
        start_real_thread("watchdog", self._watch)
        self.executor.serve(partial(take_jobs, self.executor))

    def serve_in_forks(self) -> None:
        """In place of `serve`: each process that this one forks is a work horse, which calls `executor`.

        The watchdog's thread would be a tenth of what a short job costs. So it starts when the supervisor
        signals, or with a subprocess, for which the job may wait where no signal reaches it.
        """
        self._is_forker = True
        self._watchdog.on_signal, Spawned.on_made = self._watch_at_once, self.start_watching

    def _after_fork(self) -> None:
        if self._is_forker:
            self._is_forker, self._checkpointer.pid = False, os.getpid()
        else:
            self._parts.recorder.is_in_jobs_child = True
            sigterm.restore_defaults()  # or a job could not terminate its own children

    def exit_if_a_jobs_child(self) -> None:
        self._parts.recorder.exit_if_a_jobs_child()

    def leave(self) -> None:
        self._lifespans.leave()
        if self._lifespans.early_end and not self._report.claimed:  # no job did it
            self._report.fail(self._lifespans.early_end)
        self._event_loop.cancel_tasks(self._settings.stop_timeout)
        self._event_loop.close_generators()
        run_exit_handlers()

    def stop(self, stop: Stop) -> None:
        termination = stop.termination
        for attempt in self._watchdog.stop(
            termination, matching=lambda each: stop.is_for(names_of(each.claim))
        ):
            log_job(logging.INFO, attempt.claim, f"is told to stop: {termination.detail}")
            self._lease.store_termination(attempt.claim.execution, termination)

    def _runs_own_job(self) -> bool:
        return self._settings.has_process_per_job and self._watchdog.has_attempts

    def start_watching(self) -> None:
        if not self._is_watching:
            self._is_watching = True  # first, as the thread may signal this one at once
            self._is_watching = try_vital_thread("watchdog", self._watch, real=True)

    def _watch_at_once(self) -> bool:
        """In the signal's handler. Without the wait, a job that is overdue could still return."""
        if self._is_watching:
            return False
        self.start_watching()
        self._has_looked.acquire(timeout=FIRST_LOOK_SECONDS)
        return True

    def _watch(self) -> None:
        while True:
            if self._watchdog.has_attempts:  # a spare work horse shares its report with one that has a job
                if self._flags.interrupting and not self._settings.kills_jobs:
                    self._watchdog.stop(END_OF_GRACE)
                if stop := self._report.take_stop():
                    _beside_the_watchdog("stop", partial(self.stop, stop), real=True)
                self._watchdog.run_once()
            self._release_ended()
            self._parts.recorder.cleanup.collect_if_idle()
            if self._has_looked.locked():
                self._has_looked.release()
            sleep(POLL_SECONDS)

    def _abandon(self, attempt: Attempt) -> None:
        def give_up() -> None:
            log_job(logging.WARNING, attempt.claim, "won't stop: it fails, and its process is replaced")
            execution, termination = attempt.claim.execution, attempt.termination
            if attempt.span:
                attempt.span.end(attempt)
            if attempt.notes:  # another process records its failure
                with suppress(RedisError):
                    save_notes(self._lease, [attempt.notes], with_log=True)
            must_end_first = termination and self._lease.store_termination(execution, termination)
            if self.executor.is_inline:  # the job has the only thread that could leave the lifespans
                self._report.phase = Phase.UNFIT
                flush_buffers()
                os._exit(0)
            self._report.phase = Phase.FINISHING
            self._watchdog.remove(attempt)
            if must_end_first:
                log_job(logging.WARNING, attempt.claim, "stays started until it or its process has ended")
                self._still_running.append(attempt)
            else:
                self._loop.release(attempt)
            self._loop.ended(attempt)

        self._loop.close()
        _beside_the_watchdog("abandon", give_up)

    def _release_ended(self) -> None:
        for attempt in [each for each in self._still_running if each.has_ended_late]:
            self._still_running.remove(attempt)
            self._loop.release(attempt)


def _beside_the_watchdog(name: str, call_redis: Callable[[], None], *, real: bool = False) -> None:
    if not try_vital_thread(name, call_redis, real=real):
        call_redis()
