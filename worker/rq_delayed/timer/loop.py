"""The timer's loop. Every replica runs all of it: the scripts are atomic, so there is no leader."""

import logging
import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from redis import RedisError
from rq.utils import utcformat

from rq_delayed.connection.server import check_server
from rq_delayed.logs.setup import log_missing_jobs
from rq_delayed.store.flow.rules import ResourceRules
from rq_delayed.store.jobs import promotion
from rq_delayed.store.leases.wakeups import timer_listener
from rq_delayed.store.session import RETRY_SECONDS, Session
from rq_delayed.timer.bookkeeping import Bookkeeper
from rq_delayed.timer.flows import FlowKeeper
from rq_delayed.timer.recovery import recover
from rq_delayed.timer.schedules.firing import Firing
from rq_delayed_protocol.load import RedisWarning

if TYPE_CHECKING:
    from rq_delayed.timer.schedules.declared import Declared

log = logging.getLogger(__name__)

# How soon a job that stock RQ scheduled is seen. DelayedQueue wakes the timer for those due sooner.
POLL_SECONDS = 0.25
# While workers promote a steady stream of jobs themselves, a timer that woke with them would only slow them.
HEAD_START_SECONDS, STEADY_SECONDS = 0.01, 0.05
TICK_SECONDS = 0.5
LOCK_SECONDS = 1  # as in store/jobs/scheduler_lock.lua
SERVER_CHECK_SECONDS = 10
SCAN_SECONDS = 1
# Far above the longest that a pass can take on a Redis that doesn't answer.
WEDGED_SECONDS = 30


class Timer:
    def __init__(
        self,
        session: Session,
        queues: Sequence[str],
        declared: "Declared | None" = None,
        rules: ResourceRules | None = None,
        *,
        is_scaled: bool = False,
    ) -> None:
        """With no `queues`, serves every queue that RQ knows of.

        With `is_scaled`, an operator starts their workers.
        """
        self.session = session
        self.queues = list(queues)
        self.declared = declared
        self.warnings: list[RedisWarning] = []
        self._serves_all = not queues
        self._name = f"{socket.gethostname()}-{os.getpid()}"
        self._wakes: SimpleQueue[None] = SimpleQueue()  # safe to use in a signal handler
        self._listener = timer_listener(session, lambda: self.queues, self._wake)
        self._started = datetime.now(UTC)
        self._stopping = False
        self._pulse = time.monotonic()
        self._next_tick = self._next_locks = self._next_server_check = self._next_scan = 0.0
        self._flows = FlowKeeper(session, rules)
        self._firing = Firing(session, declared)
        self._bookkeeper = Bookkeeper(session, is_scaled=is_scaled)
        self._deleted_cursor = 0
        self._contested: set[str] = set()
        self._promotions = 0
        self._awaited = 0.0  # a due time, by Redis's clock

    def run(self, each_pass: Callable[[], None] = lambda: None) -> None:
        log.info("Timer started on %s", "every queue" if self._serves_all else self.queues)
        while not self._stopping:
            self._pulse = time.monotonic()
            try:
                pause = self.run_once()
            except RedisError as error:
                self.session.note(error)
                pause = RETRY_SECONDS
            else:
                self._listener.arm()
            each_pass()
            with suppress(Empty):
                self._wakes.get(timeout=pause)
        with suppress(RedisError):  # the locks expire in seconds anyway
            promotion.sign_off(self.session, self._name, self.queues)

    def run_once(self) -> float:
        """Returns how long to sleep."""
        now = time.monotonic()
        if now >= self._next_server_check:
            self._check_server()
            self._next_server_check = now + SERVER_CHECK_SECONDS
        if now >= self._next_tick and self._tick():
            self._next_tick = now + TICK_SECONDS

        is_sweeping = self._flows.run_once(self.queues, now)  # first, so that no due job slips past a pause
        result = self._promote(all_locks=now >= self._next_locks)
        promoted_at = time.monotonic()
        if now >= self._next_scan:
            self._next_scan = now + SCAN_SECONDS
            self._deleted_cursor = promotion.find_deleted_queues(self.session, self._deleted_cursor)
        next_firing = self._firing.run_once(self.queues, result.now, result.next_firing)
        pause = min(result.next_in + self._head_start(result), next_firing, POLL_SECONDS)
        is_mending = self._bookkeeper.run_once(self.queues, now, free_for=pause)
        if is_sweeping or is_mending or now >= self._next_tick:
            return 0
        return max(0, pause - (time.monotonic() - promoted_at))

    def stop(self) -> None:
        self._stopping = True
        self._wake()

    def problem(self) -> str | None:
        silent = time.monotonic() - self._pulse
        return f"the timer's loop has been stuck for {silent:.0f} s" if silent > WEDGED_SECONDS else None

    def _wake(self) -> None:
        if self._wakes.empty():
            self._wakes.put(None)

    def _head_start(self, result: promotion.Promotion) -> float:
        was_beaten = not result.promoted and 0 <= result.now - self._awaited < STEADY_SECONDS
        if not result.next_due.is_integer():  # a whole second is no job's due time
            self._awaited = result.next_due
        return HEAD_START_SECONDS if was_beaten and result.next_in < STEADY_SECONDS else 0

    def _tick(self) -> bool:
        """Returns whether it is done, or has further steps to take at once."""
        if self._serves_all:
            self.queues = promotion.known_queues(self.session)
        return not recover(self.session, self._name, self.queues).has_more

    def _promote(self, *, all_locks: bool) -> promotion.Promotion:
        # A batch is bounded, so the queues take turns at being first.
        self._promotions += 1
        first = self._promotions % max(1, len(self.queues))
        queues = self.queues[first:] + self.queues[:first]
        scheduler = self._as_rq_scheduler() if all_locks else None
        result = promotion.promote(self.session, queues, all_locks=all_locks, scheduler=scheduler)
        for queue in set(result.contested) - self._contested:
            log.warning("RQ's own scheduler serves queue %r. This timer takes over once that stops", queue)
        if all_locks:
            self._contested, self._next_locks = set(), time.monotonic() + LOCK_SECONDS
        self._contested.update(result.contested)
        log_missing_jobs(log, "fell due", result.missing)
        return result

    def _as_rq_scheduler(self) -> dict[str, str]:
        return {
            "hostname": socket.gethostname(),
            "pid": str(os.getpid()),
            "queues": ",".join(self.queues),
            "created_at": utcformat(self._started),
            "last_heartbeat": utcformat(datetime.now(UTC)),
        }

    def _check_server(self) -> None:
        warnings = check_server(self.session.redis)
        for warning in warnings:
            if warning not in self.warnings:
                log.warning("%s", warning.message)
        self.warnings = warnings
