"""A job process's loop: commit what has ended, claim as much as there is room for, wait."""

import logging
import math
import random
import threading
import time
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Protocol

from rq_delayed.attempts import Attempt, State
from rq_delayed.logs import log_missing_jobs
from rq_delayed.outcomes import Kind
from rq_delayed.store.commits import Request
from rq_delayed.store.histograms import Histograms
from rq_delayed.store.leases import Due, Lease, Next, Turn
from rq_delayed.store.wakeups import BLOCK_SECONDS, QueueWatch, standby_listener
from rq_delayed.worker.process.batches import Batcher, Question
from rq_delayed.worker.process.inbox import Inbox
from rq_delayed.worker.process.job_log import log_end
from rq_delayed.worker.process.limits import Limits
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import POLL_SECONDS, Flags, Phase, Report

log = logging.getLogger(__name__)

HISTOGRAM_SECONDS = 1
# A process that its version's trial holds back polls, since a wake-up that it took would be lost to others.
CAPPED_SECONDS = 0.25
# At a high rate, a turn for each start would cost more than the jobs.
LEAST_HOLD_SECONDS = 0.004
# A job that is due this soon may be so by the time that Redis reads the request.
ONE_WAY_SECONDS = 0.0003
# A burst waits this long for jobs that are held back.
BURST_HOLD_SECONDS = 60


class Wakeup(Enum):
    """From a listener's thread."""

    LOOK = auto()  # there may be a job
    WATCH = auto()  # it is our turn to watch the queues


class Work(Protocol):
    """What the loop hands on."""

    is_inline: bool  # each call runs the app's code before it returns

    def room(self, wanted: int) -> int:
        """How many of that many jobs it could start."""

    def start(self, attempts: list[Attempt]) -> int:
        """Returns how many of them got a thread."""

    def settle(self, question: Question) -> None:
        """Takes the answer to a commit that nobody waits for."""

    def maintain(self, *, in_background: bool) -> None: ...


class ClaimLoop:
    def __init__(
        self,
        *,
        lease: Lease,
        limits: Limits,
        settings: WorkerSettings,
        strategy: str,
        flags: Flags,
        report: Report,
    ) -> None:
        self._lease, self._limits, self._settings = lease, limits, settings
        self._strategy, self._flags, self._report = strategy, flags, report
        self._queues = list(settings.queues)
        if strategy == "round_robin":
            self._rotate_queues()
        self.batcher = Batcher(lease)
        self._running: set[Attempt] = set()  # each has a slot
        self._unstarted: list[Attempt] = []  # those of them that wait for the next turn to be sent
        self._inbox: Inbox[Attempt | Question | Wakeup] = Inbox()
        self._last_phase: Phase | None = None  # set once it claims no more
        self._look_at = 0.0
        self._due_at = math.inf  # of the next scheduled job, which a turn then promotes itself
        self._waiting = False  # for jobs, as the watcher or behind it
        self._releasing = False  # the last turn left dependents to release
        self._unwatched: list[str] = []  # their lists hold jobs that can't start, and would wake us at once
        self._gated: list[str] = []
        self._histograms, self._save_histograms_at = Histograms(lease.session), 0.0
        look: Callable[[], None] = partial(self._inbox.put, Wakeup.LOOK)
        self._standby = standby_listener(lease, look, partial(self._inbox.put, Wakeup.WATCH))
        self._queue_watch = QueueWatch(lease.session, settings.queues, look)

    # These four are safe on any thread.

    def ask(self, attempt: Attempt, request: Request) -> Question:
        """Returns once the question is answered."""
        question = Question(attempt, request, threading.Lock())
        assert question.answered
        question.answered.acquire()
        if self._work.is_inline:  # the loop is inside this very job
            self.batcher.waiting.append(question)
            while question.answer is None:
                self._take_turn(0)
        else:
            self._inbox.put(question)
            question.answered.acquire()
        return question

    def tell(self, attempt: Attempt, request: Request) -> None:
        """Commits without waiting, so that the same turn can claim a job for the slot."""
        self._inbox.put(Question(attempt, request))

    def ended(self, attempt: Attempt) -> None:
        self._inbox.put(attempt)

    def close(self, last_phase: Phase = Phase.DONE) -> None:
        """Claim nothing more. Safe in a signal handler too."""
        self._last_phase = self._last_phase or last_phase

    def run(self, work: Work) -> Phase:
        """Returns the process's last phase, once it claims no more and holds nothing."""
        self._work = work
        # As under RQ, a worker's first jobs find the registries clean.
        self._maintain_if_due(in_background=False)
        while self._running or self._releasing or self._has_strays() or not self._is_closing():
            if self._last_phase is Phase.UNFIT:
                self._report.phase = Phase.FINISHING
            now = self._report.pulse = time.monotonic()
            if self._running:
                self._flags.active_at = now
            self._maintain_if_due(in_background=True)
            if now >= self._save_histograms_at:
                self._histograms.save()
                self._save_histograms_at = now + HISTOGRAM_SECONDS

            quiet = self._flags.quiet
            want = 0 if quiet or self._is_closing() else self._room()
            has_news = self.batcher.waiting or self.batcher.in_doubt or self._releasing
            if has_news or (now >= self._look_at if want else self._waiting):
                self._turn_and_start(want)
            else:
                if not self._running:
                    self._report.quiet = quiet
                self._collect(min(POLL_SECONDS, self._look_at - now) if want else POLL_SECONDS)
        self.batcher.release_connection()  # a process for each job would otherwise open a second
        self._histograms.save()
        return Phase.UNFIT if self._report.phase == Phase.FINISHING else self._last_phase or Phase.DONE

    def _turn_and_start(self, want: int) -> None:
        size, waiting = self.batcher.size, self.batcher.waiting
        on_threads = sum([bool(question.answered) for question in waiting[:size]])
        self._unstarted = self._take_turn(want)
        if is_full := len(self._unstarted) == size:
            self._collect(0)
            if len(waiting) >= size:
                return  # The next batch is ready: these start once it is sent, so that Redis never idles.
        on_threads += self._start_claimed()
        if not ((is_full and self._room()) or self._releasing):
            self._inbox.linger(min(on_threads, size - len(waiting)))
        self._collect(0)

    def _start_claimed(self) -> int:
        """Returns how many got a thread."""
        attempts, self._unstarted = self._unstarted, []
        if not attempts:
            return 0
        on_threads = self._work.start(attempts)
        for attempt in attempts:
            if (lateness := attempt.claim.lateness) is not None:
                self._histograms.observe(attempt.claim.queue, "lateness", lateness)
        return on_threads

    def _has_strays(self) -> bool:
        """The lease must be empty for the next process. After a drain it is closed, which empties it."""
        return self.batcher.in_doubt and not self._flags.draining

    def _is_closing(self) -> bool:
        return bool(self._last_phase or self._flags.draining or not self._limits.jobs_left())

    def _room(self) -> int:
        slots = self._lease.terms.slots - self._report.slots_lent
        free = slots - len(self._running) + self.batcher.slots_freed_next()
        return self._work.room(int(max(0, min(free, self.batcher.size, self._limits.jobs_left()))))

    def _maintain_if_due(self, *, in_background: bool) -> None:
        if time.monotonic() >= self._flags.next_maintenance and not self._is_closing():
            self._flags.next_maintenance = time.monotonic() + self._settings.maintenance_interval
            self._work.maintain(in_background=in_background)

    def _take_turn(self, want: int) -> list[Attempt]:
        """Returns the attempts that it claimed."""
        if self._strategy == "random":
            random.shuffle(self._queues)
        self._releasing, sent_at = False, time.monotonic()
        taken = self.batcher.take_turn(
            want=want,
            queues=self._queues,
            was_waiting=self._waiting,
            due=self._due(sent_at),
            meanwhile=self._start_claimed,
        )
        self._start_claimed()  # if the turn could not be sent
        if not taken:
            return []
        turn, questions = taken
        for question in questions:
            if question.answered:
                question.answered.release()
            else:
                self._work.settle(question)
                if question.attempt.has_ended:
                    self._note_end(question.attempt)
        log_missing_jobs(log, "were next to run", turn.missing)
        attempts = self._accept(turn)
        # From the sending, so that the next request reaches Redis just as the job is due.
        self._due_at = sent_at + turn.due_in
        self._plan_next_look(turn)
        return attempts

    def _due(self, now: float) -> Due:
        if self._due_at == math.inf:
            return False
        return "now" if now >= self._due_at - ONE_WAY_SECONDS else "later"

    def _accept(self, turn: Turn) -> list[Attempt]:
        if not turn.claims:
            return []
        if self._flags.draining or self._last_phase:  # since the claim was sent
            for claim in turn.claims:
                self.batcher.forget(claim.execution)
            return []
        attempts = [Attempt(claim) for claim in turn.claims]
        self._running.update(attempts)
        self._report.claimed += len(attempts)
        if self._strategy == "round_robin":
            self._flags.next_queue = self._settings.queues.index(turn.claims[-1].queue) + 1
            self._rotate_queues()
        return attempts

    def _rotate_queues(self) -> None:
        queues, first = self._settings.queues, self._flags.next_queue
        self._queues = [*queues[first:], *queues[:first]]

    def _plan_next_look(self, turn: Turn) -> None:
        if turn.suspects_wait:
            self._flags.suspects_wait = True
        self._releasing, self._unwatched, self._gated = (
            turn.is_releasing,
            turn.stalled + turn.shut,
            turn.gated,
        )
        self._waiting = turn.next not in (Next.MORE, Next.GONE)
        self._look_at = time.monotonic() + BLOCK_SECONDS if self._waiting else 0
        is_idle = self._waiting and not (self._running or turn.suspects_wait or turn.is_releasing)
        is_one_off = self._settings.burst or self._lease.terms.solo
        if turn.next is Next.GONE:
            self._report.lease_is_gone, self._report.phase = True, Phase.FINISHING
            self.close()
        elif turn.look_in <= BURST_HOLD_SECONDS and is_one_off and self._waiting:
            self._look_at = time.monotonic() + min(max(turn.look_in, LEAST_HOLD_SECONDS), BLOCK_SECONDS)
        elif is_idle and is_one_off:
            self._last_phase = Phase.OUT_OF_JOBS
            if turn.next is Next.CAPPED and self._settings.burst:
                log.warning("Claiming no more: this version is on trial, and has reached --trial-failures")
            if turn.shut and self._settings.burst:
                log.warning("Leaving any jobs on %s: a pause, a snooze or a limit holds them", turn.shut)
            if turn.stalled:
                log.warning(
                    "Leaving the jobs on %s: Redis is full, or a key is of the wrong type", turn.stalled
                )
        elif turn.next is Next.CAPPED:
            self._look_at = time.monotonic() + CAPPED_SECONDS
        elif turn.next is Next.WATCH:
            opens_at = time.monotonic() + max(turn.look_in, LEAST_HOLD_SECONDS)
            self._look_at = min(self._look_at, opens_at, self._due_at)
            self._watch()
        elif turn.next is Next.WAIT and self._standby.arm():
            self._look_at = math.inf  # the listener always wakes us

    def _watch(self) -> None:
        self._look_at = min(self._look_at, time.monotonic() + BLOCK_SECONDS)
        self._queue_watch.arm(but_not=self._unwatched, gated=self._gated)

    def _collect(self, timeout: float) -> None:
        for event in self._inbox.take(timeout):
            if isinstance(event, Question):
                self.batcher.waiting.append(event)
            elif isinstance(event, Attempt):
                self._note_end(event)
                self._look_at = 0
            else:
                self._waiting = True  # with no room, we pass the watch on
                if event is Wakeup.WATCH:
                    self._watch()
                else:
                    self._look_at = 0

    def _note_end(self, attempt: Attempt) -> None:
        if attempt not in self._running:
            return
        self._running.remove(attempt)
        claim = attempt.claim
        if attempt.state is State.UNSTARTED:
            self._report.claimed -= 1
            self.batcher.forget(claim.execution)
            return
        if attempt.state in (State.DISOWNED, State.ABANDONED):
            self.batcher.forget(claim.execution)
        log_end(attempt)
        was_put_back = attempt.outcome and attempt.outcome.kind is Kind.PUT_BACK
        if not (was_put_back or claim.verdict):  # which may have waited long for a process to record it
            self._histograms.observe(claim.queue, "duration", claim.elapsed)
