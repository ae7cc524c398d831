"""A job process's loop: record what has finished, claim as much as there is room for, wait."""

import logging
import math
import random
import time
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from queue import Empty, SimpleQueue

from redis import RedisError

from rq_delayed.store.bells import BLOCK_SECONDS, bell_listener, queue_listener
from rq_delayed.store.claims import Success
from rq_delayed.store.histograms import Histograms
from rq_delayed.store.host import Host
from rq_delayed.store.leases import Lease, State, Turn
from rq_delayed.worker.attempt import Attempt
from rq_delayed.worker.board import POLL_SECONDS, Cell, Notices
from rq_delayed.worker.execution import Executor
from rq_delayed.worker.job_log import log_job
from rq_delayed.worker.settings import WorkerSettings

log = logging.getLogger(__name__)

# Redis serves nobody else while a script runs, so a turn records and claims at most this many jobs.
BATCH = 100
HISTOGRAM_SECONDS = 1


class Call(Enum):
    """From a listener's thread."""

    LOOK = auto()  # there may be a job
    WATCH = auto()  # it is our turn to watch the queues


class ClaimLoop:
    def __init__(
        self,
        *,
        lease: Lease,
        host: Host,
        settings: WorkerSettings,
        notices: Notices,
        cell: Cell,
        allowance: float,
    ) -> None:
        self._lease, self._host, self._settings, self._notices, self._cell = (
            lease,
            host,
            settings,
            notices,
            cell,
        )
        self._allowance = allowance  # jobs that this process may claim in its life
        self._queues = list(settings.queues)
        self._strategy = host.dequeue_strategy or settings.dequeue_strategy
        self._held: dict[str, Attempt] = {}
        self._finished: list[Success] = []
        self._events: SimpleQueue[Attempt | Call] = SimpleQueue()
        self._look_at = 0.0
        self._waiting = False  # for jobs, as the watcher or in the line behind it
        self._in_doubt = False  # Redis may think that we hold jobs that we don't
        self._closing = False
        self._histograms = Histograms(lease.session)
        self._save_histograms_at = 0.0
        wake = partial(self._events.put, Call.LOOK)
        self._bell = bell_listener(lease, wake, partial(self._events.put, Call.WATCH))
        self._watchers = [queue_listener(lease.session, queue, wake) for queue in self._queues]

    def ended(self, attempt: Attempt) -> None:
        self._events.put(attempt)

    def close(self) -> None:
        """Claim nothing more. Safe on any thread, and in a signal handler."""
        self._closing = True

    def run(self, executor: Executor) -> None:
        """Returns once it is closing and holds nothing."""
        while self._held or not self._is_closing():
            now = self._cell.pulse = time.monotonic()
            if self._held:
                self._notices.active_at = now
            if now >= self._notices.next_maintenance and not self._is_closing():
                self._notices.next_maintenance = now + self._settings.maintenance_interval
                executor.on_thread(self._maintain)

            if now >= self._save_histograms_at:
                self._histograms.save()
                self._save_histograms_at = now + HISTOGRAM_SECONDS

            quiet = self._notices.quiet
            want = 0 if quiet or self._is_closing() else self._room()
            if self._finished or self._in_doubt or (now >= self._look_at if want else self._waiting):
                self._take_turn(want, executor)
                self._collect(0)
            else:
                if not self._held:
                    self._cell.quiet = quiet
                self._collect(POLL_SECONDS)
        self._histograms.save()

    def _is_closing(self) -> bool:
        cell = self._cell
        return bool(
            self._closing or self._notices.draining or cell.spoiled or cell.claimed >= self._allowance
        )

    def _room(self) -> int:
        free = self._lease.terms.slots - len(self._held) + min(len(self._finished), BATCH)
        return int(min(free, BATCH, self._allowance - self._cell.claimed))

    def _take_turn(self, want: int, executor: Executor) -> None:
        finished = self._finished[:BATCH]
        if self._strategy == "random":
            random.shuffle(self._queues)
        try:
            turn = self._lease.exchange(
                want=want,
                queues=self._queues,
                finished=finished,
                was_waiting=self._waiting,
                known=self._held if self._in_doubt else None,
            )
        except RedisError as error:
            self._in_doubt = True
            self._lease.session.back_off(error)
            return
        self._in_doubt = False
        del self._finished[:BATCH]
        for execution in turn.unwanted:
            claim = self._held[execution].claim
            log_job(logging.WARNING, claim, "was canceled, deleted or enqueued anew: its result is dropped")
        for_rq = [self._held[execution] for execution in turn.with_dependents]
        for success in finished:
            if success[0] not in turn.with_dependents:
                self._observe_duration(self._held.pop(success[0]))

        attempts = self._accept(turn)
        self._plan_next_look(turn)
        for attempt in for_rq:
            executor.record_with_dependents(attempt)
        if attempts:
            executor.start(attempts)

    def _accept(self, turn: Turn) -> list[Attempt]:
        if not turn.claims:
            return []
        if self._notices.draining or self._closing:  # since the claim was sent
            self._in_doubt = True  # the next turn hands them back
            return []
        attempts = [Attempt(claim, self._host) for claim in turn.claims]
        self._held.update((attempt.claim.execution, attempt) for attempt in attempts)
        self._cell.claimed += len(attempts)
        for claim in turn.claims:
            if (lateness := claim.lateness) is not None:
                self._histograms.observe(claim.queue, "lateness", lateness)
        if self._strategy == "round_robin":
            after = self._queues.index(turn.claims[-1].queue) + 1
            self._queues = self._queues[after:] + self._queues[:after]
        return attempts

    def _plan_next_look(self, turn: Turn) -> None:
        if turn.suspects_wait:
            self._notices.solo_wanted = True
        self._waiting = turn.state not in (State.MORE, State.GONE)
        self._look_at = time.monotonic() + BLOCK_SECONDS if self._waiting else 0
        ends_when_idle = self._settings.burst or self._lease.terms.solo
        if turn.state == State.GONE:
            self._closing = self._cell.spoiled = True
        elif ends_when_idle and self._waiting and not self._held and not turn.suspects_wait:
            self._closing = self._cell.ran_out = True
        elif turn.state == State.WATCH:
            self._watch()
        elif turn.state == State.WAIT:
            self._look_at = math.inf  # the listener always wakes us
            self._bell.arm()

    def _watch(self) -> None:
        self._look_at = min(self._look_at, time.monotonic() + BLOCK_SECONDS)
        for watcher in self._watchers:
            watcher.arm()

    def _collect(self, timeout: float) -> None:
        with suppress(Empty):
            event = self._events.get(timeout=timeout)
            while True:
                if event is Call.WATCH:
                    self._watch()
                else:
                    self._look_at = 0
                if isinstance(event, Attempt):
                    self._note_end(event)
                else:
                    self._waiting = True  # with no room, we pass the watch on
                event = self._events.get_nowait()

    def _note_end(self, attempt: Attempt) -> None:
        claim = attempt.claim
        if attempt.success:
            self._finished.append(attempt.success)
        elif self._held.get(claim.execution) is attempt:
            del self._held[claim.execution]
            self._observe_duration(attempt)

    def _observe_duration(self, attempt: Attempt) -> None:
        if not attempt.claim.verdict:  # which may have waited long for a process to record it
            self._histograms.observe(attempt.claim.queue, "duration", attempt.claim.elapsed)

    def _maintain(self) -> None:
        try:
            self._host.maintain()
        except RedisError as error:
            self._lease.session.note(error)
        except Exception:
            log.exception("RQ's maintenance failed")
