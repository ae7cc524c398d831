"""A job process's life: wait for an assignment, enter the lifespans, serve under a lease, leave."""

import logging
import os
import time
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from multiprocessing.connection import Connection
from typing import NoReturn

from redis import RedisError

from rq_delayed.errors import SetupError
from rq_delayed.model.attempts import Attempt
from rq_delayed.store.leases.commands import PING_SECONDS
from rq_delayed.store.leases.lease import Lease
from rq_delayed.system.threads import start_real_thread, try_vital_thread
from rq_delayed.worker.app import App
from rq_delayed.worker.exit_handlers import flush_buffers, run_exit_handlers
from rq_delayed.worker.patches.gevent_hook import GeventHook
from rq_delayed.worker.process.batches import AUDIT_SECONDS
from rq_delayed.worker.process.checkpoint_saver import Saver
from rq_delayed.worker.process.checkpoints import Checkpointer
from rq_delayed.worker.process.claim_loop import ClaimLoop
from rq_delayed.worker.process.event_loop import EventLoop
from rq_delayed.worker.process.executors import ConcurrentExecutor, Executor
from rq_delayed.worker.process.job_log import log_job
from rq_delayed.worker.process.lifespans import Lifespans
from rq_delayed.worker.process.limits import ProcessLimits
from rq_delayed.worker.process.runner import RunOptions
from rq_delayed.worker.process.sigterm import handle_signals
from rq_delayed.worker.process.watchdog import Watchdog
from rq_delayed.worker.process.wiring import wire
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import END_OF_GRACE, POLL_SECONDS, Assignment, Flags, Phase, Report
from rq_delayed.worker.stops import Stop, names_of


def run_job_process(
    app: App, settings: WorkerSettings, flags: Flags, report: Report, channel: Connection
) -> NoReturn:
    """`channel` brings one assignment from the supervisor, and then the stops that it is to carry out."""
    seconds = 0
    while not channel.poll(seconds):  # a spare connects ahead, and keeps that connection alive
        seconds = PING_SECONDS
        with suppress(RedisError):
            app.session.redis.ping()
    try:
        assignment = channel.recv()
    except (EOFError, ConnectionError):
        os._exit(0)
    JobProcess(assignment, app, settings, flags, report, channel).run()


class JobProcess:
    def __init__(
        self,
        assignment: Assignment,
        app: App,
        settings: WorkerSettings,
        flags: Flags,
        report: Report,
        channel: Connection,
    ) -> None:
        self._assignment, self._app, self._settings = assignment, app, settings
        self._flags, self._report, self._channel = flags, report, channel
        self._lease = Lease(
            app.session, assignment.lease_id, assignment.terms, default_result_ttl=app.host.default_result_ttl
        )
        self._watchdog = Watchdog(
            report, self._abandon, stop_timeout=settings.stop_timeout, overtime=settings.overtime
        )
        self._limits = ProcessLimits(report, max_jobs=assignment.max_jobs, max_memory=settings.max_memory)
        self._loop = ClaimLoop(
            lease=self._lease,
            limits=self._limits,
            settings=settings,
            strategy=app.host.dequeue_strategy or settings.dequeue_strategy,
            flags=flags,
            report=report,
            only_terminated=assignment.only_terminated,
        )
        self._parts = wire(
            app,
            RunOptions(
                has_process_per_job=settings.has_process_per_job,
                logs_description=not settings.disable_job_desc_logging,
                on_interrupt=settings.on_interrupt,
            ),
            lease=self._lease,
            sender=self._loop,
            watchdog=self._watchdog,
            checkpointer=Checkpointer(Saver(self._lease), self._watchdog, lambda: flags.draining),
            complete=lambda coroutine: self._executor.complete(coroutine),  # the lifespans decide on which
        )
        self._still_running: list[Attempt] = []  # abandoned, and another job waits for their end
        self._variables = copy_context()  # each job starts from what the app and its lifespans have set
        self._event_loop = EventLoop(assignment.terms.slots)
        self._lifespans = Lifespans(
            self._event_loop, self._variables, on_early_end=partial(self._loop.close, Phase.UNFIT)
        )

    def run(self) -> NoReturn:
        self._watchdog.handle_signal()
        handle_signals(self._flags, self._loop.close, self._runs_own_job)
        try:
            self._lifespans.enter(self._app.lifespans)
            self._limits.check_start()
        except SetupError as error:
            self._report.fail(str(error))
        else:
            self._serve()
        self._lifespans.leave()
        if self._lifespans.early_end and not self._report.claimed:  # no job did it
            self._report.fail(self._lifespans.early_end)
        self._event_loop.cancel_tasks(self._settings.stop_timeout)
        self._event_loop.close_generators()
        run_exit_handlers()
        os._exit(0)

    def _serve(self) -> None:
        is_inline = self._assignment.terms.slots == 1 and not self._lifespans.needs_event_loop
        self._executor: Executor = (Executor if is_inline else ConcurrentExecutor)(
            self._app, self._parts, self._event_loop, self._variables, self._settings
        )
        GeventHook.end_process = self._loop.close
        # A process for each job has often ended before it needs this thread. A lasting one starts it now,
        # since its jobs may use up all the threads that the system allows.
        self._has_control_thread = self._assignment.max_jobs > 1 and self._start_control_thread()
        start_real_thread("watchdog", self._watch)
        self._report.phase = Phase.SERVING
        self._executor.serve(self._claim)

    def _claim(self) -> None:
        self._report.phase = self._loop.run(self._executor) if self._take_lease() else Phase.DONE

    def _runs_own_job(self) -> bool:
        return self._settings.has_process_per_job and self._watchdog.has_attempts

    def _take_lease(self) -> bool:
        """False if the drain comes first."""
        epoch = self._assignment.epoch
        while not (epoch or self._flags.draining):
            try:
                epoch = self._lease.open(pid=self._flags.supervisor_pid)
            except RedisError as error:
                self._lease.session.back_off(error)
        self._report.looped_at = time.monotonic()
        self._report.epoch = epoch
        return bool(epoch)

    def _watch(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            self._has_control_thread = self._has_control_thread or self._start_control_thread()
            if self._flags.interrupting and not self._settings.kills_jobs:
                self._watchdog.stop(END_OF_GRACE)
            self._watchdog.run_once()
            self._release_ended()
            self._parts.recorder.cleanup.collect_if_idle()

    def _start_control_thread(self) -> bool:
        return try_vital_thread("control", self._control, real=True)

    def _control(self) -> None:
        """Carries out stops and audits. They call Redis, which the watchdog must never wait for."""
        audit_at = time.monotonic() + AUDIT_SECONDS
        with suppress(EOFError, ConnectionError):  # the supervisor has died, and this process is about to
            while True:
                if self._channel.poll(max(0, audit_at - time.monotonic())):
                    self._stop_jobs(self._channel.recv())
                if time.monotonic() >= audit_at:
                    if self._report.phase in (Phase.SERVING, Phase.FINISHING):
                        self._loop.batcher.audit()
                    audit_at = time.monotonic() + AUDIT_SECONDS

    def _stop_jobs(self, stop: Stop) -> None:
        termination = stop.termination
        for attempt in self._watchdog.stop(
            termination, matching=lambda each: stop.is_for(names_of(each.claim))
        ):
            log_job(logging.INFO, attempt.claim, f"is told to stop: {termination.detail}")
            self._lease.store_termination(attempt.claim.execution, termination)

    def _abandon(self, attempt: Attempt) -> None:
        def give_up() -> None:
            log_job(logging.WARNING, attempt.claim, "won't stop: it fails, and its process is replaced")
            execution, termination = attempt.claim.execution, attempt.termination
            must_end_first = termination and self._lease.store_termination(execution, termination)
            if self._executor.is_inline:  # the job has the only thread that could leave the lifespans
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
        if not try_vital_thread("abandon", give_up):
            give_up()

    def _release_ended(self) -> None:
        for attempt in [each for each in self._still_running if each.has_ended_late]:
            self._still_running.remove(attempt)
            self._loop.release(attempt)
