"""The worker's first process. It runs none of the app's code, so nothing that a job does can stop it."""

import logging
import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from threading import Thread

from redis import RedisError

from rq_delayed.connection.server import check_rights, check_server
from rq_delayed.errors import SetupError
from rq_delayed.logs.outages import OutageLog
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.model.words import counted
from rq_delayed.store.errors import describe
from rq_delayed.store.leases.lease import Cause, renew_leases
from rq_delayed.store.session import Session
from rq_delayed.system.threads import start_vital_thread
from rq_delayed.timer.loop import Timer
from rq_delayed.worker.fork_server import Exited, ForkServer
from rq_delayed.worker.patches.log_thread import LogThread
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import LIFECYCLE_INDEX, POLL_SECONDS, Phase, Shared
from rq_delayed.worker.supervisor.children import Children
from rq_delayed.worker.supervisor.drain import Drain
from rq_delayed.worker.supervisor.lease_renewer import LeaseRenewer
from rq_delayed.worker.supervisor.lifecycle import Lifecycle
from rq_delayed.worker.supervisor.probes import Probes
from rq_delayed.worker.supervisor.registration import Registration
from rq_delayed.worker.supervisor.registrations import Registrations
from rq_delayed.worker.supervisor.retirement import Retirement
from rq_delayed.worker.supervisor.signals import Signals
from rq_delayed.worker.supervisor.version_renewer import VersionRenewer

log = logging.getLogger(__name__)

# A lease that holds nothing is not worth waiting out an outage for. A timer will clear it.
EMPTY_LEASE_WAIT_SECONDS = 2
EXIT_HANDLERS_SECONDS = 5


TimerMaker = Callable[[WorkerSettings, Session], Timer]


def run_worker(settings: WorkerSettings, make_timer: TimerMaker) -> None:
    shared = Shared()
    fork_server = ForkServer(settings, shared)
    signals = Signals(shared.flags, settings.grace_period)
    with LogThread() as log_thread:
        try:
            probes = Probes(settings.port)
            while not (signals.drain or (loaded := fork_server.loaded())):
                signals.sleep(fork_server.pipe)
            if not signals.drain and loaded:
                settings = replace(settings, **loaded.changes)
                _warn_of_unused_concurrency(settings)
                methods = loaded.lifecycle_methods
                Supervisor(settings, shared, fork_server, signals, make_timer, methods).run(probes)
        finally:
            fork_server.kill()
            if signals.drain:
                log_thread.exit_at = signals.drain.exit_at
        log.info("Worker stopped")


def _warn_of_unused_concurrency(settings: WorkerSettings) -> None:
    if settings.slots < settings.concurrency:
        log.warning(
            "With --max-jobs-per-process %d, a process can't use --concurrency %d: raise --processes",
            settings.slots,
            settings.concurrency,
        )


class Supervisor:
    def __init__(
        self,
        settings: WorkerSettings,
        shared: Shared,
        fork_server: ForkServer,
        signals: Signals,
        make_timer: TimerMaker,
        lifecycle_methods: Sequence[str],
    ) -> None:
        self._settings, self._flags = settings, shared.flags
        self._fork_server, self._signals = fork_server, signals
        self._session = Session(settings.redis.connect(), self._flags.trouble)
        self._timer = make_timer(settings, self._session) if settings.with_timer else None
        self._timer_thread: Thread | None = None
        self._children = Children(settings, shared, self._fork_server)
        self._registrations = Registrations(
            settings, self._flags, self._session, self._children, signals.wake
        )
        self._posted: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._version = VersionRenewer(self._session, settings)
        self._renewer = LeaseRenewer(
            self._session,
            self._registrations,
            self._version,
            queues=settings.queues,
            heartbeat_seconds=settings.job_monitoring_interval,
            worker_stays=lambda: not (self._signals.drain or settings.burst or settings.max_jobs),
            post=self._post,
        )
        self._retirement = settings.retire_file and Retirement(
            settings.retire_file, self._flags, self._registrations
        )
        self._lifecycle = (
            Lifecycle(lifecycle_methods, settings, self._flags, fork_server) if lifecycle_methods else None
        )
        self._outages = OutageLog(self._flags.trouble)
        self._fatal: SetupError | None = None
        self._redis_checked = self._ready = self._fork_server_gone = False

    def run(self, probes: Probes) -> None:
        timer = self._timer
        probes.why_unhealthy = lambda: self._children.problem() or (timer.problem() if timer else None)
        probes.why_unready = self._why_unready
        if timer:
            probes.add_timer(timer, self._settings.resource)
        start_vital_thread("leases", self._check_redis_then_renew_leases)
        while self.run_once():
            pipes = [self._fork_server.pipe, *(self._lifecycle.pipes if self._lifecycle else [])]
            self._signals.sleep(*([] if self._fork_server_gone else pipes))
        if self._settings.burst and not self._signals.drain:
            self._log_jobs_of_others()
        self._stop_timer()
        if self._lifecycle:
            self._lifecycle.finish(self._seconds_to_exit())
        self._fork_server.stop(self._seconds_to_exit())
        if self._fatal:
            raise self._fatal

    def _seconds_to_exit(self) -> float:
        seconds_left = drain.exit_at - time.monotonic() if (drain := self._signals.drain) else math.inf
        return min(EXIT_HANDLERS_SECONDS, seconds_left)

    def run_once(self) -> bool:
        """Returns whether to go on."""
        if self._signals.drain and not self._fatal:  # a job may be what has killed the fork server
            self._renewer.note_drain()
        self._read_fork_server()
        while not self._posted.empty():
            self._posted.get()()
        self._children.supervise()
        self._registrations.supervise()
        if any(registration.pending_exit for registration in self._registrations.all):
            self._renewer.wake()
        self._outages.update()
        _reap_orphans()
        if self._version.read_verdict():
            self._renewer.wake()
        if self._retirement:
            self._renewer.note_retired(self._retirement.run_once())
        if lifecycle := self._lifecycle:
            lifecycle.run_once(self._registrations.all)
            self._fatal = self._fatal or lifecycle.failure
        if not self._ready and self._registrations.has_served and (not lifecycle or lifecycle.has_started):
            self._ready, self._flags.active_at = True, time.monotonic()
            log.info("Worker ready on %s", list(self._settings.queues))

        if reason := self._reason_to_leave():
            self._signals.begin_drain(reason)
        if self._signals.drain:
            return self._advance(self._signals.drain)
        if self._redis_checked:
            self._registrations.fill()
        return bool(self._registrations.all or self._registrations.wanted)

    def _why_unready(self) -> str | None:
        if self._ready:
            return self._flags.trouble.refusal.current() or self._registrations.why_none_serves()
        return self._flags.trouble.current() or (self._lifecycle and self._lifecycle.problem()) or "starting"

    def _reason_to_leave(self) -> str | None:
        if self._fatal:
            return "an error"
        if self._registrations.shutdown_asked:
            return "a shutdown command"
        limit = self._settings.max_idle_time
        if limit and self._ready:
            if self._children.running() or self._children.any_starts_or_leaves():
                self._flags.active_at = time.monotonic()
            if time.monotonic() - self._flags.active_at > limit:
                return f"{limit:g} s without a job"
        return None

    def _advance(self, drain: Drain) -> bool:
        now, running = time.monotonic(), self._children.running()
        if self._signals.reason and not self._fatal:
            left = max(0, drain.interrupt_at - now)
            wait, jobs = "waiting" if math.isinf(left) else f"{left:.0f} s", counted(running, "job")
            log.info("Draining after %s: %s for %s to finish", self._signals.reason, wait, jobs)
            self._signals.reason = ""
        if now >= drain.interrupt_at and not self._flags.interrupting:
            if running:
                log.warning("Out of time: interrupting %s", counted(running, "job"))
            self._flags.interrupting = True
        if now >= drain.kill_at:
            self._children.kill_all()

        unsettled = [
            registration for registration in self._registrations.all if _is_worth_waiting_for(registration)
        ]
        if unsettled and now >= drain.exit_at:
            log.warning("Leaving %s open: a timer will recover the jobs", counted(len(unsettled), "lease"))
            return False
        return bool(unsettled)

    def _read_fork_server(self) -> None:
        if self._fork_server_gone:
            return
        try:
            for exited in self._fork_server.exits():
                self._note_exit(exited)
        except SetupError as error:
            self._fatal, self._fork_server_gone = error, True
            self._signals.begin_drain("an error")
            for child in self._children.kill_orphans(str(error)):
                self._registrations.note_exit(child)

    def _note_exit(self, exited: Exited) -> None:
        if self._lifecycle and exited.index == LIFECYCLE_INDEX:
            self._lifecycle.note_exit(exited.code)
            return
        child = self._children.note_exit(exited)
        self._registrations.note_exit(child)
        if child.report.phase == Phase.FAILED:
            # Later on, the cause is most often a service that is down, and the other processes' jobs go on.
            if self._registrations.has_served and not self._settings.burst:
                log.error("A job process can't start, and is tried again: %s", self._children.failure)
            else:
                self._fatal = self._fatal or SetupError(self._children.failure)

    def _check_redis_then_renew_leases(self) -> None:
        try:
            self._check_redis()
            if self._settings.burst:
                self._renewer.recover_all()
            self._start_timer()
            self._redis_checked = True
            self._signals.wake()
            self._renewer.run()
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
        if self._settings.burst:
            check_rights(redis)
        self._session.insist(lambda: renew_leases(self._session, []))  # checks the keys that all leases need

    def _log_jobs_of_others(self) -> None:
        """Until its lease expires, a worker that was killed looks like one that lives."""
        counts = self._session.redis.pipeline(transaction=False)
        for queue in self._settings.queues:
            counts.zcard(f"{KEY_PREFIX}wip:{queue}")
        with suppress(RedisError):
            if started := sum(counts.execute()):
                log.info(
                    "Leaving %s that other workers have started. A dead worker's jobs are recovered "
                    "by a timer or a later worker, once its lease has expired",
                    counted(started, "job"),
                )

    def _stop_timer(self) -> None:
        if self._timer and self._timer_thread:
            self._timer.stop()
            self._timer_thread.join(POLL_SECONDS)

    def _post(self, call: Callable[[], None]) -> None:
        self._posted.put(call)
        self._signals.wake()


def _is_worth_waiting_for(registration: Registration) -> bool:
    pending_exit = registration.pending_exit
    if pending_exit and pending_exit.cause == Cause.UNSTARTED:
        return time.monotonic() < pending_exit.at + EMPTY_LEASE_WAIT_SECONDS
    return True


def _reap_orphans() -> None:
    """As PID 1 we inherit whatever jobs leave behind."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
