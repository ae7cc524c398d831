"""A job process: wires the claim loop, the executor, the watchdog and RQ's commands together."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from redis import RedisError

from rq_delayed.attempts import Attempt
from rq_delayed.store.claims import Verdict, VerdictKind
from rq_delayed.store.commands import Command, listen_for_commands
from rq_delayed.store.leases import Lease
from rq_delayed.store.session import Session
from rq_delayed.threads import start_vital_thread, try_vital_thread
from rq_delayed.worker.app import App, flush_error_trackers
from rq_delayed.worker.process.batches import AUDIT_SECONDS
from rq_delayed.worker.process.claim_loop import ClaimLoop
from rq_delayed.worker.process.executors import ConcurrentExecutor, Executor
from rq_delayed.worker.process.job_log import log_job
from rq_delayed.worker.process.recorder import BatchRecorder
from rq_delayed.worker.process.watchdog import Watchdog, WatchdogPenalty
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import END_OF_GRACE, POLL_SECONDS, Order, Phase, Shared

log = logging.getLogger(__name__)


class JobProcess:
    def __init__(
        self, order: Order, app: App, session: Session, settings: WorkerSettings, shared: Shared
    ) -> None:
        self._flags, self._report = shared.flags, shared.reports[order.index]
        self._lease = Lease(
            session, order.lease_id, order.terms, default_result_ttl=app.host.default_result_ttl
        )
        self._watchdog = WatchdogPenalty.watchdog = Watchdog(
            self._report, settings.stop_timeout, self._abandon
        )
        self._loop = ClaimLoop(
            lease=self._lease,
            order=order,
            settings=settings,
            strategy=app.host.dequeue_strategy or settings.dequeue_strategy,
            flags=self._flags,
            report=self._report,
        )
        recorder = BatchRecorder(self._lease, self._loop, self._watchdog)
        self._housekeeper = recorder.housekeeper
        app.host.attach(order.terms.name, recorder)
        parts: dict[str, Any] = {"app": app, "settings": settings, "session": session, "recorder": recorder}
        executor_class = Executor if order.terms.slots == 1 else ConcurrentExecutor
        self._executor = executor_class(**parts, watchdog=self._watchdog)

    def run(self) -> NoReturn:
        self._handle_signals()
        start_vital_thread("watchdog", self._watch)
        self._open_lease()
        start_vital_thread("audit", self._audit)
        listen_for_commands(self._lease.session, self._lease.terms.name, self._obey)
        if isinstance(self._executor, ConcurrentExecutor):
            start_vital_thread("claim", self._claim_then_exit)
            self._executor.run_forever()
        self._claim_then_exit()

    def _handle_signals(self) -> None:
        # These reach us only from something like systemd, which signals every process of a service.
        for signum in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signum, lambda *_: self._loop.close())

        def restore_defaults() -> None:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)

        os.register_at_fork(after_in_child=restore_defaults)  # or a job could not terminate its own children

    def _open_lease(self) -> None:
        while self._report.phase == Phase.STARTING:
            if self._flags.draining:
                self._exit(Phase.DONE)
            self._report.pulse = time.monotonic()
            try:
                self._report.epoch = self._lease.open()
                self._report.phase = Phase.SERVING
            except RedisError as error:
                self._lease.session.back_off(error)

    def _watch(self) -> None:
        while True:
            if self._flags.interrupting:
                self._watchdog.stop(END_OF_GRACE)
            self._watchdog.run_once()
            self._housekeeper.collect_if_idle()
            time.sleep(POLL_SECONDS)

    def _audit(self) -> None:
        while True:
            time.sleep(AUDIT_SECONDS)
            self._loop.batcher.audit()

    def _obey(self, command: Command) -> None:
        stopped = Verdict(VerdictKind.STOPPED, "a stop command was sent")
        match command:
            case {"command": "shutdown"}:
                self._flags.shutdown_asked = True
            case {"command": "stop-job", "job_id": job_id}:
                self._stop(stopped, lambda attempt: attempt.claim.job_id == job_id)
            case {"command": "stop-execution", "execution_id": execution}:
                self._stop(stopped, lambda attempt: attempt.claim.execution_id == execution)
            case {"command": "kill-horse"}:
                self._stop(Verdict(VerdictKind.KILLED, "a kill-horse command was sent"), lambda attempt: True)
            case _:
                log.warning("Ignored an unknown command: %r", command.get("command"))

    def _stop(self, verdict: Verdict, matching: Callable[[Attempt], bool]) -> None:
        for attempt in self._watchdog.stop(verdict, matching=matching):
            log_job(logging.INFO, attempt.claim, f"is told to stop: {verdict.detail}")
            self._lease.store_verdict(attempt.claim.execution, verdict, give_up=False)

    def _abandon(self, attempt: Attempt) -> None:
        def give_up() -> None:
            log_job(logging.WARNING, attempt.claim, "won't stop: it fails, and its process is replaced")
            if attempt.verdict:
                self._lease.store_verdict(attempt.claim.execution, attempt.verdict, give_up=True)
            self._report.phase = Phase.FINISHING
            if self._lease.terms.slots == 1:  # the job has the claim loop's thread
                self._exit(Phase.UNFIT)
            self._watchdog.remove(attempt)
            self._loop.ended(attempt)

        self._loop.close()
        if not try_vital_thread("abandon", give_up):
            give_up()

    def _claim_then_exit(self) -> NoReturn:
        self._exit(self._loop.run(self._executor))

    def _exit(self, phase: Phase) -> NoReturn:
        self._report.phase = phase
        flush_error_trackers()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):  # a job may have closed it
                stream.flush()
        os._exit(0)
