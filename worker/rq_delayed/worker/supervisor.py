"""The worker's first process. It runs none of the app's code, so nothing that a job does can stop it."""

import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from threading import Thread
from types import FrameType

from redis import RedisError

from rq_delayed.errors import SetupError
from rq_delayed.outages import OutageLog
from rq_delayed.store.server import check_server
from rq_delayed.store.session import Session, describe
from rq_delayed.threads import start_vital_thread
from rq_delayed.timer.loop import Timer
from rq_delayed.worker.board import POLL_SECONDS, Board
from rq_delayed.worker.crew import Crew, cells_for
from rq_delayed.worker.drain import Drain
from rq_delayed.worker.lease_keeper import LeaseKeeper
from rq_delayed.worker.nursery import Exited, Nursery
from rq_delayed.worker.retirement import Retirement
from rq_delayed.worker.settings import WorkerSettings

log = logging.getLogger(__name__)

# A lease that holds nothing is not worth waiting out an outage for. A timer will clear it.
EMPTY_LEASE_PATIENCE_SECONDS = 2


class Supervisor:
    def __init__(self, settings: WorkerSettings, make_timer: Callable[[Session], Timer] | None) -> None:
        self._settings = settings
        board = Board(cells_for(settings))
        self._notices = board.notices
        self._session = Session(settings.redis.connect(), self._notices.trouble)
        self._timer = make_timer(self._session) if make_timer else None
        self._timer_thread: Thread | None = None
        self._nursery = Nursery(settings, board)
        self._crew = Crew(settings, board, self._nursery)
        self._keeper = LeaseKeeper(self._session, self._crew, settings.job_monitoring_interval, self._wake)
        self._retirement = settings.retire_file and Retirement(
            settings.retire_file, self._notices, self._crew
        )
        self._outages = OutageLog(self._notices.trouble)
        self._alarm, self._ring = os.pipe()
        os.set_blocking(self._ring, False)
        self._drain: Drain | None = None
        self._drain_reason = ""
        self._fatal: SetupError | None = None
        self._app_loaded = self._redis_checked = self._ready = self._nursery_gone = self._got_sigint = False

    def run(self) -> None:
        try:
            self._handle_signals()
            if self._settings.port:
                self._serve_probes(self._settings.port)
            start_vital_thread("lease keeper", self._check_redis_then_keep_leases)
            while self.run_once():
                nursery = [] if self._nursery_gone else [self._nursery.pipe]
                if self._alarm in wait([self._alarm, *nursery], POLL_SECONDS):
                    os.read(self._alarm, 4096)
        finally:
            self._nursery.kill()
        self._stop_timer()
        if self._fatal:
            raise self._fatal
        log.info("Worker stopped")

    def run_once(self) -> bool:
        """Returns whether to go on."""
        self._hear_nursery()
        self._crew.supervise()
        self._outages.update()
        _reap_orphans()
        if self._retirement:
            self._keeper.echo(self._retirement.run_once())
        if not self._ready and any(member.cell.epoch for member in self._crew.members):
            self._ready, self._notices.active_at = True, time.monotonic()
            log.info("Worker ready on %s", list(self._settings.queues))

        if reason := self._reason_to_leave():
            self._begin_drain(reason)
        if self._drain:
            return self._advance(self._drain)
        if self._app_loaded and self._redis_checked:
            self._crew.staff()
        return bool(self._crew.members or self._crew.wanted)

    def _reason_to_leave(self) -> str | None:
        if self._fatal:
            return "an error"
        if self._notices.shutdown_asked:
            return "a shutdown command"
        limit = self._settings.max_idle_time
        if limit and self._ready:
            if any(member.cell.running for member in self._crew.members):
                self._notices.active_at = time.monotonic()
            if time.monotonic() - self._notices.active_at > limit:
                return f"{limit:g} s without a job"
        return None

    def _handle_signals(self) -> None:
        def on_signal(signum: int, frame: FrameType | None) -> None:
            self._begin_drain(signal.Signals(signum).name)
            if signum == signal.SIGINT:
                if self._got_sigint and self._drain:
                    self._drain = self._drain.brought_forward()
                self._got_sigint = True

        signal.set_wakeup_fd(self._ring)
        signal.signal(signal.SIGTERM, on_signal)
        signal.signal(signal.SIGINT, on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM, signal.SIGINT})

    def _begin_drain(self, reason: str) -> None:
        """Runs in a signal handler, so it logs nothing. A repeat keeps the first deadline."""
        self._notices.draining = True
        if not self._drain:
            self._drain, self._drain_reason = Drain.starting_now(self._settings.grace_period), reason

    def _advance(self, drain: Drain) -> bool:
        now, members = time.monotonic(), self._crew.members
        running = sum(member.cell.running for member in members)
        if self._drain_reason and not self._fatal:
            left = max(0, drain.interrupt_at - now)
            log.info("Draining after %s: %d jobs have %.0f s to finish", self._drain_reason, running, left)
            self._drain_reason = ""
        if now >= drain.interrupt_at and not self._notices.interrupting:
            log.warning("Out of time: interrupting %d jobs", running)
            self._notices.interrupting = True
        if now >= drain.kill_at:
            self._crew.kill_all()

        unsettled = [
            member
            for member in members
            if not (member.ending and member.cell.clean_exit)
            or now < member.ended_at + EMPTY_LEASE_PATIENCE_SECONDS
        ]
        if unsettled and now >= drain.exit_at:
            log.warning("Leaving %d leases open: a timer will recover their jobs", len(unsettled))
            return False
        return bool(unsettled)

    def _hear_nursery(self) -> None:
        if self._nursery_gone:
            return
        try:
            for news in self._nursery.news():
                if isinstance(news, Exited):
                    self._crew.note_exit(news)
                    self._keeper.nudge()
                else:
                    self._app_loaded = True
        except SetupError as error:
            self._fatal, self._nursery_gone = error, True
            self._crew.write_off(str(error))
            self._keeper.nudge()

    def _check_redis_then_keep_leases(self) -> None:
        try:
            self._check_redis()
        except SetupError as error:
            self._fatal = error
            return
        if timer := self._timer:
            while self._settings.burst and self._session.insist(timer.run_once) <= 0:
                pass  # a burst includes all that is due now
            self._timer_thread = start_vital_thread("timer", timer.run)
        self._redis_checked = True
        self._wake()
        self._keeper.run()

    def _check_redis(self) -> None:
        redis = self._session.redis
        if self._settings.burst:  # whoever waits for a burst to end should not wait out an outage
            try:
                redis.ping()
            except RedisError as error:
                raise SetupError(f"can't use Redis: {describe(error)}") from error
        for warning in self._session.insist(lambda: check_server(redis)):
            if not self._timer:  # which says it itself
                log.warning("%s", warning.message)

    def _stop_timer(self) -> None:
        if self._timer and self._timer_thread:
            self._timer.stop()
            self._timer_thread.join(POLL_SECONDS)

    def _serve_probes(self, port: int) -> None:
        # Imported here: most of a worker's memory is its imports.
        from rq_delayed.http import probe, serve

        routes = {}
        if timer := self._timer:
            from rq_delayed.timer.routes import timer_routes

            routes = timer_routes(timer, self._settings.resource)
        routes["/healthz"] = probe(lambda: self._crew.problem() or (timer.problem() if timer else None))
        routes["/readyz"] = probe(
            lambda: None if self._ready else self._notices.trouble.current() or "starting"
        )
        serve(port, routes)

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._ring, b"\0")


def _reap_orphans() -> None:
    """As PID 1 we inherit whatever jobs leave behind."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
