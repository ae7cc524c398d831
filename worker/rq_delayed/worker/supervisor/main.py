"""The worker's first process. It runs none of the app's code, so nothing that a job does can stop it."""

import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from queue import SimpleQueue
from threading import Thread
from types import FrameType

from redis import RedisError

from rq_delayed.errors import SetupError
from rq_delayed.outages import OutageLog
from rq_delayed.store.errors import describe
from rq_delayed.store.leases import Cause, renew_leases
from rq_delayed.store.server import check_server
from rq_delayed.store.session import Session
from rq_delayed.threads import start_vital_thread
from rq_delayed.timer.loop import Timer
from rq_delayed.worker.fork_server import Exited, ForkServer
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import POLL_SECONDS, Shared
from rq_delayed.worker.supervisor.child import ChildState
from rq_delayed.worker.supervisor.children import Children, most_children
from rq_delayed.worker.supervisor.drain import Drain
from rq_delayed.worker.supervisor.lease_keeper import LeaseKeeper
from rq_delayed.worker.supervisor.retirement import Retirement

log = logging.getLogger(__name__)

# A lease that holds nothing is not worth waiting out an outage for. A timer will clear it.
EMPTY_LEASE_PATIENCE_SECONDS = 2


class Supervisor:
    def __init__(self, settings: WorkerSettings, make_timer: Callable[[Session], Timer] | None) -> None:
        self._settings = settings
        shared = Shared(most_children(settings))
        self._flags = shared.flags
        self._session = Session(settings.redis.connect(), self._flags.trouble)
        self._timer = make_timer(self._session) if make_timer else None
        self._timer_thread: Thread | None = None
        self._fork_server = ForkServer(settings, shared)
        self._children = Children(settings, shared, self._fork_server)
        self._posted: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._keeper = LeaseKeeper(
            self._session,
            self._children,
            beat_seconds=settings.job_monitoring_interval,
            worker_stays=lambda: not (self._drain or settings.burst or settings.max_jobs),
            post=self._post,
        )
        self._retirement = settings.retire_file and Retirement(
            settings.retire_file, self._flags, self._children
        )
        self._outages = OutageLog(self._flags.trouble)
        self._wakeups, self._wakeup_fd = os.pipe()
        os.set_blocking(self._wakeup_fd, False)
        self._drain: Drain | None = None
        self._drain_reason = ""
        self._fatal: SetupError | None = None
        self._app_loaded = self._redis_checked = self._ready = self._fork_server_gone = self._got_sigint = (
            False
        )

    def run(self) -> None:
        try:
            self._handle_signals()
            if self._settings.port:
                self._serve_probes(self._settings.port)
            start_vital_thread("lease keeper", self._check_redis_then_keep_leases)
            while self.run_once():
                fork_server = [] if self._fork_server_gone else [self._fork_server.pipe]
                if self._wakeups in wait([self._wakeups, *fork_server], POLL_SECONDS):
                    os.read(self._wakeups, 4096)
        finally:
            self._fork_server.kill()
        self._stop_timer()
        if self._fatal:
            raise self._fatal
        log.info("Worker stopped")

    def run_once(self) -> bool:
        """Returns whether to go on."""
        self._hear_fork_server()
        while not self._posted.empty():
            self._posted.get()()
        self._children.supervise()
        self._outages.update()
        _reap_orphans()
        if self._retirement:
            self._keeper.echo(self._retirement.run_once())
        if not self._ready and any(child.report.epoch for child in self._children.all):
            self._ready, self._flags.active_at = True, time.monotonic()
            log.info("Worker ready on %s", list(self._settings.queues))

        if reason := self._reason_to_leave():
            self._begin_drain(reason)
        if self._drain:
            return self._advance(self._drain)
        if self._app_loaded and self._redis_checked:
            self._children.start_missing()
        return bool(self._children.all or self._children.wanted)

    def _reason_to_leave(self) -> str | None:
        if self._fatal:
            return "an error"
        if self._flags.shutdown_asked:
            return "a shutdown command"
        limit = self._settings.max_idle_time
        if limit and self._ready:
            if self._children.running():
                self._flags.active_at = time.monotonic()
            if time.monotonic() - self._flags.active_at > limit:
                return f"{limit:g} s without a job"
        return None

    def _handle_signals(self) -> None:
        def on_signal(signum: int, frame: FrameType | None) -> None:
            self._begin_drain(signal.Signals(signum).name)
            if signum == signal.SIGINT:
                if self._got_sigint and self._drain:
                    self._drain = self._drain.brought_forward()
                self._got_sigint = True

        signal.set_wakeup_fd(self._wakeup_fd)
        signal.signal(signal.SIGTERM, on_signal)
        signal.signal(signal.SIGINT, on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM, signal.SIGINT})

    def _begin_drain(self, reason: str) -> None:
        """Runs in a signal handler, so it logs nothing. A repeat keeps the first deadline."""
        self._flags.draining = True
        if not self._drain:
            self._drain, self._drain_reason = Drain.starting_now(self._settings.grace_period), reason

    def _advance(self, drain: Drain) -> bool:
        now, running = time.monotonic(), self._children.running()
        if self._drain_reason and not self._fatal:
            left = max(0, drain.interrupt_at - now)
            log.info("Draining after %s: %d jobs have %.0f s to finish", self._drain_reason, running, left)
            self._drain_reason = ""
        if now >= drain.interrupt_at and not self._flags.interrupting:
            log.warning("Out of time: interrupting %d jobs", running)
            self._flags.interrupting = True
        if now >= drain.kill_at:
            self._children.kill_all()

        unsettled = [
            child
            for child in self._children.all
            if not (child.state is ChildState.EXITED and child.cause == Cause.UNSTARTED)
            or now < child.since + EMPTY_LEASE_PATIENCE_SECONDS
        ]
        if unsettled and now >= drain.exit_at:
            log.warning("Leaving %d leases open: a timer will recover their jobs", len(unsettled))
            return False
        return bool(unsettled)

    def _hear_fork_server(self) -> None:
        if self._fork_server_gone:
            return
        try:
            for news in self._fork_server.news():
                if isinstance(news, Exited):
                    self._children.note_exit(news)
                    self._keeper.nudge()
                else:
                    self._app_loaded = True
        except SetupError as error:
            self._fatal, self._fork_server_gone = error, True
            self._children.write_off(str(error))
            self._keeper.nudge()

    def _check_redis_then_keep_leases(self) -> None:
        try:
            self._check_redis()
            self._start_timer()
            self._redis_checked = True
            self._wake()
            self._keeper.run()
        except SetupError as error:
            self._fatal = error
        except RedisError as error:
            self._fatal = SetupError(f"can't use Redis: {describe(error)}")

    def _start_timer(self) -> None:
        if timer := self._timer:
            while self._settings.burst and self._session.insist(timer.run_once) <= 0:
                pass  # a burst includes all that is due now
            self._timer_thread = start_vital_thread("timer", timer.run)

    def _check_redis(self) -> None:
        redis = self._session.redis
        if self._settings.burst:  # whoever waits for a burst to end should not wait out an outage
            redis.ping()
        for warning in self._session.insist(lambda: check_server(redis)):
            if not self._timer:  # which says it itself
                log.warning("%s", warning.message)
        self._session.insist(lambda: renew_leases(self._session, []))  # checks the keys that all leases need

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
        routes["/healthz"] = probe(lambda: self._children.problem() or (timer.problem() if timer else None))
        routes["/readyz"] = probe(
            lambda: None if self._ready else self._flags.trouble.current() or "starting"
        )
        serve(port, routes)

    def _post(self, call: Callable[[], None]) -> None:
        self._posted.put(call)
        self._wake()

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._wakeup_fd, b"\0")


def _reap_orphans() -> None:
    """As PID 1 we inherit whatever jobs leave behind."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
