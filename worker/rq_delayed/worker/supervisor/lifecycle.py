"""Has the lifecycle process call the worker class's methods at their moments, and never waits for one.

One call is under way at a time, as under RQ. So a method that hangs can't fill the channel either.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

from rq_delayed.errors import SetupError
from rq_delayed.rq_adapter.lifecycle import MethodCall
from rq_delayed.worker.fork_server import ForkServer
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import LIFECYCLE_INDEX, Flags
from rq_delayed.worker.supervisor.child import describe_exit
from rq_delayed.worker.supervisor.registration import SLOW_SECONDS, Registration

log = logging.getLogger(__name__)

_MAINTENANCE = "run_maintenance_tasks"
_START = "start"  # no method: it marks the end of the calls that come before a registration's first job


class Lifecycle:
    def __init__(
        self, methods: Sequence[str], settings: WorkerSettings, flags: Flags, fork_server: ForkServer
    ) -> None:
        self._methods, self._flags = {*methods, _START}, flags
        self._intervals = {
            _MAINTENANCE: settings.maintenance_interval,
            "heartbeat": settings.job_monitoring_interval,
        }
        self._channel = fork_server.fork(LIFECYCLE_INDEX)
        self._calls: deque[tuple[str, Registration]] = deque()  # the first is under way once `_sent_at` is
        self._sent_at: float | None = None
        self._due_at = dict.fromkeys(self._intervals, math.inf)
        self._born: list[Registration] = []
        self._is_gone = self._is_draining = self._has_warned = False
        self.has_started = False  # any registration has
        self.failure: SetupError | None = None  # which ends the worker
        if _MAINTENANCE in methods:
            flags.next_maintenance = math.inf  # the app's method does that in the job processes' place

    @property
    def pipes(self) -> list[Connection]:
        """Those on which an answer is to come."""
        return [self._channel] if self._sent_at and not self._is_gone else []

    def problem(self) -> str | None:
        if self._sent_at and time.monotonic() - self._sent_at > SLOW_SECONDS:
            return f"the worker class's {self._calls[0][0]} has not returned after {SLOW_SECONDS} s"
        return None

    def run_once(self, registrations: Sequence[Registration]) -> None:
        self._read_answer()
        self._note_changes(registrations)
        if not self._calls:
            self._add_periodic_calls()
        self._send_next()
        if (problem := self.problem()) and not self._has_warned:
            self._has_warned = True
            log.warning("Held up: %s. %s", problem, "Jobs go on" if self.has_started else "No job is claimed")
        if problem and self.has_started:  # it must still be able to replace a registration
            for registration in registrations:
                registration.let_claim()

    def note_exit(self, code: int) -> None:
        """Under RQ, that would have been the end of the worker's own process."""
        self._is_gone = True
        if not (self._flags.draining or (self._calls and self._calls[0][0] == "teardown")):
            culprit = self._calls[0][0] if self._sent_at else "own thread"
            self.failure = SetupError(f"in the worker class's {culprit}, {describe_exit(code)}")

    def finish(self, seconds: float) -> None:
        """Gives the last calls, and the exit handlers that any have registered, this long."""
        until = time.monotonic() + seconds
        self._note_changes([])
        self._send_next()
        while self.pipes and self._channel.poll(max(0, until - time.monotonic())):
            self._read_answer()
            self._send_next()
        if self.pipes:
            log.warning("The worker class's %s has not returned, and is killed", self._calls[0][0])
        elif not self._is_gone:
            with suppress(OSError):
                self._channel.send(None)
                self._channel.poll(max(0, until - time.monotonic()))

    def _add(self, method: str, registrations: Sequence[Registration]) -> None:
        if method in self._methods:
            self._calls.extend((method, registration) for registration in registrations)

    def _note_changes(self, registrations: Sequence[Registration]) -> None:
        closed = [each for each in self._born if each not in registrations]
        self._add("teardown", closed)  # first, as a new registration may have the same name
        self._born = [each for each in self._born if each not in closed]
        for registration in registrations:
            if registration.epoch and registration not in self._born:
                self._born.append(registration)
                self._add("register_birth", [registration])
                if self._due_at[_MAINTENANCE] == math.inf:
                    self._add_periodic_call(_MAINTENANCE, [registration])
                self._add_periodic_call("heartbeat", [registration])
                self._add(_START, [registration])
        if self._flags.draining and not self._is_draining:
            self._is_draining = True
            self._add("request_stop", self._born)

    def _add_periodic_calls(self) -> None:
        now = time.monotonic()
        if now >= self._due_at["heartbeat"]:
            self._due_at["heartbeat"] = math.inf
            self._add_periodic_call("heartbeat", self._born)
        if now >= self._due_at[_MAINTENANCE] and self._born and not self._is_draining:
            self._due_at[_MAINTENANCE] = math.inf
            self._add_periodic_call(_MAINTENANCE, self._born[:1])

    def _add_periodic_call(self, method: str, registrations: Sequence[Registration]) -> None:
        self._add(method, registrations)
        self._due_at[method] = min(self._due_at[method], time.monotonic() + self._intervals[method])

    def _send_next(self) -> None:
        while self._calls and not (self._sent_at or self._is_gone):
            method, registration = self._calls[0]
            if method == _START:
                self._calls.popleft()
                registration.let_claim()
                self.has_started = True
                continue
            report = registration.child.report if registration.child else None
            call = MethodCall(
                method=method,
                name=registration.name,
                is_busy=bool(report and report.running),
                horse_pid=report.job_pid if report else 0,
            )
            self._sent_at, self._has_warned = time.monotonic(), False
            with suppress(OSError):  # the fork server will tell of its exit
                self._channel.send(call)

    def _read_answer(self) -> None:
        try:
            if not (self.pipes and self._channel.poll()):
                return
            error = self._channel.recv()
        except (EOFError, OSError):
            self._is_gone = True
            return
        (method, _), self._sent_at = self._calls.popleft(), None
        if error and method == "register_birth" and not self.has_started:
            self.failure = SetupError(f"the worker class's register_birth raised {error}")
            self._calls.clear()
            self._methods.clear()
