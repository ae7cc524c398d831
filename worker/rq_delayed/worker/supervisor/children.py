"""The supervisor's job processes: has them forked, and kills the ones that are stuck."""

import math
import time

from rq_delayed.store.leases.lease import Cause
from rq_delayed.worker.fork_server import Exited, ForkServer
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import END_OF_GRACE, MOST_PROCESSES, Phase, Shared
from rq_delayed.worker.supervisor.child import KILLED_BECAUSE, Child, ChildState

# What a job process's own watchdog gets, beyond its job's time to end, before it is taken for stuck itself.
WATCHDOG_SLACK_SECONDS = 2
# Far above the longest that a round trip can take on a Redis that doesn't answer.
STUCK_SECONDS = 30
# For the ends of lifespans and for exit handlers, while the next process waits. A grace period overrides it.
LEAVING_SECONDS = 30
# A start that takes this many times as long as any before it, and longer than STUCK_SECONDS, has hung.
SLOW_START_FACTOR = 3
RESTART_PAUSE_SECONDS = 1


class Children:
    def __init__(self, settings: WorkerSettings, shared: Shared, fork_server: ForkServer) -> None:
        self._stop_timeout, self._shared, self._fork_server = settings.stop_timeout, shared, fork_server
        self._overtime, self._kills_jobs = settings.overtime, settings.kills_jobs
        self._has_grace_period = math.isfinite(settings.grace_period)
        self.all: tuple[Child, ...] = ()  # replaced whole, because other threads read it
        self.failure = ""  # why the latest one could not start, until another has
        self._next_fork = 0.0
        self._start_limit: float | None = None  # the first may take any time, as loading the app may

    def take(self) -> Child | None:
        """A process to give an assignment to: a spare, or else a new one. None if forks have to wait."""
        if time.monotonic() < self._next_fork:
            return None
        return next(iter(self._in_state(ChildState.SPARE)), None) or self._fork()

    def keep_spares(self, count: int) -> None:
        if time.monotonic() >= self._next_fork:
            for _ in range(count - len(self._in_state(ChildState.SPARE))):
                self._fork()

    def supervise(self) -> None:
        draining = self._shared.flags.draining
        overdue = time.monotonic() - WATCHDOG_SLACK_SECONDS
        for child in self.all:
            self._follow_report(child)
            child.carry_out_stops(
                kills=self._kills_jobs, stop_timeout=self._stop_timeout + WATCHDOG_SLACK_SECONDS
            )
            child.signal_timeout()
            is_out_of_time = self._shared.flags.interrupting and self._kills_jobs
            if is_out_of_time and child.has_own_job and not child.report.has_returned:
                child.kill(Cause.INTERRUPTED, END_OF_GRACE.detail)
            elif child.state is ChildState.LEAVING:
                is_unfit = child.report.phase == Phase.UNFIT  # a job that wouldn't stop may be in the way
                limit = self._stop_timeout if is_unfit else LEAVING_SECONDS
                if child.seconds_in_state > limit and (is_unfit or not (draining and self._has_grace_period)):
                    detail = f"its --lifespan and exit handlers have not ended after {limit:g} s"
                    child.kill(Cause.UNSTARTED, detail)
            elif child.state is ChildState.STARTING:
                if draining and child.seconds_in_state > self._stop_timeout:
                    child.kill(Cause.UNSTARTED, "it is still starting, and the worker is to stop")
                elif child.report.phase == Phase.STARTING and child.seconds_in_state > (
                    self._start_limit or math.inf
                ):
                    self.failure = f"a job process had not started after {self._start_limit:.0f} s"
                    child.kill(Cause.UNSTARTED, self.failure)
            elif child.report.deadline + self._time_to_end(child) < overdue:
                child.kill(Cause.OVERDUE, f"{KILLED_BECAUSE}it could not be interrupted")

    def kill_all(self) -> None:
        for child in self.all:
            is_leaving = child.state is ChildState.LEAVING
            doing = " before its --lifespan and exit handlers had ended" if is_leaving else ""
            child.kill(Cause.INTERRUPTED, END_OF_GRACE.detail + doing)

    def note_exit(self, exited: Exited) -> Child:
        child = next(child for child in self.all if child.index == exited.index)
        self.all = tuple(other for other in self.all if other is not child)
        self._follow_report(child)
        child.note_exit(exited.code)
        report = child.report
        if report.phase == Phase.FAILED:
            self.failure = report.failure.decode(errors="replace")
        if not (report.claimed or child.only_terminated or report.phase in (Phase.OUT_OF_JOBS, Phase.UNFIT)):
            self._next_fork = time.monotonic() + RESTART_PAUSE_SECONDS  # no job did it, so the next may too
        return child

    def kill_orphans(self, detail: str) -> tuple[Child, ...]:
        """For when the fork server has died, which takes them all with it and reports no exit."""
        lost, self.all = self.all, ()
        for child in lost:
            child.kill(Cause.LAPSED, detail)
        return lost

    def running(self) -> int:
        return sum(child.report.running for child in self.all)

    def any_starts_or_leaves(self) -> bool:
        return any(child.state in (ChildState.STARTING, ChildState.LEAVING) for child in self.all)

    def problem(self) -> str | None:
        for child in self._in_state(ChildState.SERVING):
            silent = time.monotonic() - child.report.looped_at
            # A running job may rightly keep every other thread waiting. Its timeout covers that.
            if silent > STUCK_SECONDS and not child.report.running:
                return f"the claim loop of {child.name} has been stuck for {silent:.0f} s"
        return None

    def _time_to_end(self, child: Child) -> float:
        return self._stop_timeout if child.report.is_stopping else self._overtime

    def _follow_report(self, child: Child) -> None:
        if child.state is ChildState.STARTING and child.report.epoch:
            limit = SLOW_START_FACTOR * child.seconds_in_state
            self.failure, self._start_limit = "", max(self._start_limit or STUCK_SECONDS, limit)
        child.follow_report()

    def _in_state(self, state: ChildState) -> list[Child]:
        return [child for child in self.all if child.state is state]

    def _fork(self) -> Child | None:
        taken = {child.index for child in self.all}
        index = next((i for i in range(MOST_PROCESSES) if i not in taken), None)
        if index is None:
            self.failure = f"a worker can have at most {MOST_PROCESSES} job processes"
            return None
        report = self._shared.reports[index]
        report.reset()
        child = Child(index, report, self._fork_server.fork(index))
        self.all += (child,)
        return child
