"""A job process: wires the claim loop, the executor, the watchdog and RQ's commands together."""

import logging
import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from redis import RedisError

from rq_delayed.store.claims import Verdict, VerdictKind
from rq_delayed.store.commands import Command, listen_for_commands
from rq_delayed.store.leases import Lease, Terms
from rq_delayed.store.session import Session
from rq_delayed.threads import start_vital_thread
from rq_delayed.worker.app import App, flush_error_trackers
from rq_delayed.worker.attempt import Attempt
from rq_delayed.worker.board import POLL_SECONDS, Board
from rq_delayed.worker.claim_loop import ClaimLoop
from rq_delayed.worker.execution import ConcurrentExecutor, Executor
from rq_delayed.worker.job_log import log_job
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.watchdog import Watchdog, WatchdogPenalty

log = logging.getLogger(__name__)

END_OF_GRACE = Verdict(VerdictKind.INTERRUPTED, "its worker's grace period ran out")


@dataclass(frozen=True, kw_only=True)
class Order:
    """What the supervisor asks of a new job process."""

    cell: int
    lease_id: str
    terms: Terms
    allowance: float


class JobProcess:
    def __init__(
        self, order: Order, app: App, session: Session, settings: WorkerSettings, board: Board
    ) -> None:
        self._app, self._settings = app, settings
        self._notices, self._cell = board.notices, board.cells[order.cell]
        self._lease = Lease(session, order.lease_id, order.terms)
        self._watchdog = WatchdogPenalty.watchdog = Watchdog(self._cell, settings.stop_timeout, self._abandon)
        self._loop = ClaimLoop(
            lease=self._lease,
            host=app.host,
            settings=settings,
            notices=self._notices,
            cell=self._cell,
            allowance=order.allowance,
        )
        app.host.attach(self._lease)

    def run(self) -> NoReturn:
        self._handle_signals()
        start_vital_thread("watchdog", self._watch)
        self._open_lease()
        listen_for_commands(self._lease.session, self._lease.terms.name, self._obey)
        parts = (self._app, self._watchdog, self._settings, self._loop.ended)
        if self._lease.terms.slots == 1:
            self._claim_then_exit(Executor(*parts))
        executor = ConcurrentExecutor(*parts)
        start_vital_thread("claim", lambda: self._claim_then_exit(executor))
        executor.run_forever()

    def _handle_signals(self) -> None:
        # These reach us only from something like systemd, which signals every process of a service.
        for signum in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signum, lambda *_: self._loop.close())

        def restore_defaults() -> None:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)

        os.register_at_fork(after_in_child=restore_defaults)  # or a job could not terminate its own children

    def _open_lease(self) -> None:
        while not self._cell.epoch:
            if self._notices.draining:
                self._exit()
            self._cell.pulse = time.monotonic()
            try:
                self._cell.epoch = self._lease.open()
            except RedisError as error:
                self._lease.session.back_off(error)

    def _watch(self) -> None:
        while True:
            if self._notices.interrupting:
                self._watchdog.stop(END_OF_GRACE)
            self._watchdog.run_once()
            time.sleep(POLL_SECONDS)

    def _obey(self, command: Command) -> None:
        stopped = Verdict(VerdictKind.STOPPED, "a stop command was sent")
        match command:
            case {"command": "shutdown"}:
                self._notices.shutdown_asked = True
            case {"command": "stop-job", "job_id": job_id}:
                self._watchdog.stop(stopped, matching=lambda attempt: attempt.claim.job_id == job_id)
            case {"command": "stop-execution", "execution_id": execution}:
                self._watchdog.stop(stopped, matching=lambda attempt: attempt.claim.execution_id == execution)
            case {"command": "kill-horse"}:
                self._watchdog.stop(Verdict(VerdictKind.KILLED, "a kill-horse command was sent"))
            case _:
                log.warning("Ignored an unknown command: %r", command.get("command"))

    def _abandon(self, attempt: Attempt, verdict: Verdict) -> None:
        def give_up() -> None:
            log_job(logging.WARNING, attempt.claim, "won't stop: it fails, and its process is replaced")
            self._lease.give_up(attempt.claim.execution, verdict)
            self._cell.spoiled = True
            if self._lease.terms.slots == 1:  # the job has the claim loop's thread
                self._exit()
            self._watchdog.remove(attempt)
            self._loop.ended(attempt)

        self._loop.close()
        start_vital_thread("abandon", give_up)

    def _claim_then_exit(self, executor: Executor) -> NoReturn:
        self._loop.run(executor)
        self._exit()

    def _exit(self) -> NoReturn:
        self._cell.clean_exit = True
        flush_error_trackers()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):  # a job may have closed it
                stream.flush()
        os._exit(0)
