"""A job process's loop: commit what has ended, claim as much as there is room for, wait."""

import logging
import math
import random
import threading
import time
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import NamedTuple, Protocol

from rq_delayed.logs.setup import log_missing_jobs
from rq_delayed.model.attempts import Attempt, State
from rq_delayed.model.outcomes import Kind
from rq_delayed.store.jobs.commits import Request, commit_request
from rq_delayed.store.leases.lease import Lease
from rq_delayed.store.leases.round_trips import Due, Next, Reply
from rq_delayed.store.leases.wakeups import BLOCK_SECONDS, QueueWatch, standby_listener
from rq_delayed.store.load.histograms import Histograms
from rq_delayed.worker.process.batcher import Batcher, Question
from rq_delayed.worker.process.inbox import Inbox
from rq_delayed.worker.process.job_log import log_end, log_unkept
from rq_delayed.worker.process.limits import ProcessLimits
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import POLL_SECONDS, Flags, Phase, Report
from rq_delayed.worker.stops import NO_NAMES

log = logging.getLogger(__name__)

HISTOGRAM_SECONDS = 1
# A process that its version's trial holds back polls, since a wake-up that it took would be lost to others.
CAPPED_SECONDS = 0.25
# At a high rate, a round trip for each start would cost more than the jobs.
LEAST_HOLD_SECONDS = 0.004
# A job that is due this soon may be so by the time that Redis reads the request.
ONE_WAY_SECONDS = 0.0003
# About what Redis takes for the largest batch: for so long, its reply may wait for the next batch to fill.
AHEAD_SECONDS = 0.01
# A burst waits this long for jobs that are held back.
BURST_HOLD_SECONDS = 60
# After so many short jobs in a row, a lasting process has RQ's records of its next ones deferred.
SHORT_SECONDS, SHORT_IN_A_ROW = 0.25, 20


class Wakeup(Enum):
    """From a listener's thread."""

    CLAIM = auto()  # there may be a job
    WATCH = auto()  # this process is now the one to watch the queues


class Release(NamedTuple):
    execution: str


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
        limits: ProcessLimits,
        settings: WorkerSettings,
        strategy: str,
        flags: Flags,
        report: Report,
        only_terminated: bool,
    ) -> None:
        self._only_terminated = only_terminated
        self._lease, self._limits, self._settings = lease, limits, settings
        self._strategy, self._flags, self._report = strategy, flags, report
        self._queues = list(settings.queues)
        if strategy == "round_robin":
            self._rotate_queues()
        self._random = random.Random()  # jobs seed the module's, and draw from it
        self.batcher = Batcher(lease)
        self._running: set[Attempt] = set()  # each has a slot
        self._short_jobs = 0  # in a row
        self._has_backlog = False  # the last round trip claimed a whole batch
        self._sent_at = 0.0  # of the last round trip
        self._inbox: Inbox[Attempt | Question | Release | Wakeup] = Inbox()
        self._last_phase: Phase | None = None  # set once it claims no more
        self._claim_at = 0.0
        self._due_at = math.inf  # of the next scheduled job, which a round trip then promotes itself
        self._waiting = False  # for jobs, as the watcher or behind it
        self._has_work_left = False  # by the last round trip
        self._unwatched: list[str] = []  # their lists hold jobs that can't start, and would wake us at once
        self._limited: list[str] = []
        self._histograms, self._save_histograms_at = Histograms(lease.session), 0.0
        wake: Callable[[], None] = partial(self._inbox.put, Wakeup.CLAIM)
        self._standby = standby_listener(lease, wake, partial(self._inbox.put, Wakeup.WATCH))
        self._queue_watch = QueueWatch(lease.session, settings.queues, wake)

    # These five are safe on any thread.

    def ask(self, attempt: Attempt, request: Request) -> Question:
        """Returns once the question is answered."""
        question = Question(attempt, request, threading.Lock())
        assert question.answered
        question.answered.acquire()
        if self._work.is_inline:  # the loop is inside this very job
            self.batcher.waiting.append(question)
            while question.answer is None:
                self._send(0)
                self._receive()
        else:
            self._inbox.put(question)
            question.answered.acquire()
        return question

    def tell(self, attempt: Attempt) -> None:
        """Commits its outcome without waiting, so that the same round trip can claim a job for the slot."""
        assert attempt.outcome
        self._inbox.put(Question(attempt, commit_request(attempt.claim, attempt.outcome)))

    def ended(self, attempt: Attempt) -> None:
        self._inbox.put(attempt)

    def release(self, attempt: Attempt) -> None:
        """Lets another process record an abandoned attempt. Otherwise the end of this process does."""
        self._inbox.put(Release(attempt.claim.execution))

    def close(self, last_phase: Phase = Phase.DONE) -> None:
        """Claim nothing more. Safe in a signal handler too."""
        self._last_phase = self._last_phase or last_phase

    def run(self, work: Work) -> Phase:
        """Returns the process's last phase, once it claims no more and holds nothing."""
        self._work = work
        # As under RQ, a worker's first jobs find the registries clean.
        self._maintain_if_due(in_background=False)
        while self._running or self._needs_round_trip() or not self._is_closing():
            if self._last_phase is Phase.UNFIT:
                self._report.phase = Phase.FINISHING
            now = self._report.looped_at = time.monotonic()
            if self._running:
                self._flags.active_at = now
            self._maintain_if_due(in_background=True)
            if now >= self._save_histograms_at:
                self._histograms.save()
                self._save_histograms_at = now + HISTOGRAM_SECONDS

            quiet = 0 if self._only_terminated else self._flags.quiet
            want = 0 if quiet else self._room()
            has_news = self.batcher.waiting or self.batcher.in_doubt or self._has_work_left
            if has_news or self.batcher.is_in_flight or (now >= self._claim_at if want else self._waiting):
                self._exchange_and_start(want)
            else:
                if not self._running:
                    self._report.quiet = quiet
                self._collect(min(POLL_SECONDS, self._claim_at - now) if want else POLL_SECONDS)
        self._histograms.save()
        return Phase.UNFIT if self._report.phase == Phase.FINISHING else self._last_phase or Phase.DONE

    def _exchange_and_start(self, want: int) -> None:
        size, waiting = self.batcher.size, self.batcher.waiting
        if not self.batcher.is_in_flight:
            self._send(want)
        if self._has_backlog and self.batcher.may_send_ahead:
            self._send_ahead()
        on_threads = self._receive()
        if not (self.batcher.is_in_flight or (self._has_backlog and self._room()) or self._has_work_left):
            self._inbox.linger(min(on_threads, size - len(waiting)))
        self._collect(0)

    def _send_ahead(self) -> None:
        """If the other half of the slots comes free while Redis works, Redis finds the next batch waiting."""
        size = self.batcher.size
        if not self.batcher.keeps_threads_waiting:
            self._inbox.linger(size - self._room(), AHEAD_SECONDS)
        self._collect(0)
        if self._room() == size and self.batcher.may_send_ahead and not self._flags.quiet:
            self._send(size)

    def _start(self, attempts: list[Attempt]) -> int:
        """Returns how many got a thread."""
        if not attempts:
            return 0
        on_threads = self._work.start(attempts)
        for attempt in attempts:
            if (lateness := attempt.claim.lateness) is not None:
                self._histograms.observe(attempt.claim.queue, "lateness", lateness)
        return on_threads

    def _needs_round_trip(self) -> bool:
        """The lease must be empty for the next process. After a drain it is closed, which empties it."""
        has_strays = self.batcher.in_doubt and not self._flags.draining
        return has_strays or self._has_work_left or self.batcher.is_in_flight

    def _is_closing(self) -> bool:
        return self._is_told_to_stop() or not self._limits.jobs_left()

    def _is_told_to_stop(self) -> bool:
        return bool(self._last_phase or (self._flags.draining and not self._only_terminated))

    def _room(self) -> int:
        if self._is_closing():
            return 0
        slots = self._lease.terms.slots - self._report.slots_reserved
        free = slots - len(self._running) + self.batcher.slots_gained()
        jobs_left = self._limits.jobs_left() - self.batcher.jobs_asked_for()
        return self._work.room(int(max(0, min(free, self.batcher.size, jobs_left))))

    def _maintain_if_due(self, *, in_background: bool) -> None:
        if time.monotonic() >= self._flags.next_maintenance and not self._is_closing():
            self._flags.next_maintenance = time.monotonic() + self._settings.maintenance_interval
            self._work.maintain(in_background=in_background)

    def _send(self, want: int) -> None:
        if self._strategy == "random":
            self._random.shuffle(self._queues)
        self._has_work_left, self._sent_at = False, time.monotonic()
        self.batcher.send(
            want=want,
            queues=self._queues,
            rotates=self._strategy in ("round_robin", "random"),
            was_waiting=self._waiting,
            due=self._due(self._sent_at),
            only_terminated=self._only_terminated,
            defers_records=self._short_jobs >= SHORT_IN_A_ROW and not self._settings.has_process_per_job,
        )

    def _receive(self) -> int:
        """Starts what the oldest round trip has claimed. Returns how many threads it has set going."""
        self._has_backlog = False
        if not (taken := self.batcher.receive()):
            return 0
        (reply, questions), released = taken, 0
        for question in questions:
            if question.answered:
                question.answered.release()
                released += 1
            else:
                self._work.settle(question)
                if question.attempt.has_ended:
                    self._note_end(question.attempt)
        log_missing_jobs(log, "were next to run", reply.missing)
        log_unkept(reply.unkept)
        attempts = self._accept(reply)
        self._has_backlog = len(attempts) == self.batcher.size
        # From the sending, so that the next request reaches Redis just as the job is due.
        self._due_at = self._sent_at + reply.due_in
        self._plan_next_claim(reply)
        return released + self._start(attempts)

    def _due(self, now: float) -> Due:
        if self._due_at == math.inf:
            return False
        return "now" if now >= self._due_at - ONE_WAY_SECONDS else "later"

    def _accept(self, reply: Reply) -> list[Attempt]:
        if not reply.claims:
            return []
        if self._is_told_to_stop():  # since the claim was sent
            for claim in reply.claims:
                self.batcher.forget(claim.execution)
            return []
        attempts = [Attempt(claim) for claim in reply.claims]
        self._running.update(attempts)
        self._report.claimed += len(attempts)
        self._report.claimed_at = self._sent_at
        if self._strategy == "round_robin":
            self._flags.next_queue = self._settings.queues.index(reply.claims[-1].queue) + 1
            self._rotate_queues()
        return attempts

    def _rotate_queues(self) -> None:
        queues, first = self._settings.queues, self._flags.next_queue
        self._queues = [*queues[first:], *queues[:first]]

    def _plan_next_claim(self, reply: Reply) -> None:
        if reply.suspects_wait:
            self._flags.suspects_wait = True
        self._has_work_left = reply.has_work_left
        self._unwatched, self._limited = reply.stalled + reply.closed, reply.limited
        self._waiting = reply.next not in (Next.MORE, Next.GONE)
        self._claim_at = time.monotonic() + BLOCK_SECONDS if self._waiting else 0
        has_work = self._running or self.batcher.is_in_flight or reply.suspects_wait or reply.has_work_left
        is_idle = self._waiting and not has_work
        is_one_off = self._settings.burst or self._lease.terms.solo
        if reply.next is Next.GONE:
            self._report.lease_is_gone, self._report.phase = True, Phase.FINISHING
            self.close()
        elif self._only_terminated:
            self.close()
        elif reply.look_in <= BURST_HOLD_SECONDS and is_one_off and self._waiting:
            self._claim_at = time.monotonic() + min(max(reply.look_in, LEAST_HOLD_SECONDS), BLOCK_SECONDS)
        elif is_idle and is_one_off:
            self._last_phase = Phase.OUT_OF_JOBS
            if reply.next is Next.CAPPED and self._settings.burst:
                log.warning("Taking no more jobs: this version is on trial, and has reached --trial-failures")
            if reply.closed and self._settings.burst:
                log.warning("Leaving any jobs on %s: a pause, a snooze or a limit holds them", reply.closed)
            if reply.stalled:
                log.warning(
                    "Leaving the jobs on %s: Redis is full, or a key is of the wrong type", reply.stalled
                )
        elif reply.next is Next.CAPPED:
            self._claim_at = time.monotonic() + CAPPED_SECONDS
        elif reply.next is Next.WATCH:
            opens_at = time.monotonic() + max(reply.look_in, LEAST_HOLD_SECONDS)
            self._claim_at = min(self._claim_at, opens_at, self._due_at)
            self._watch()
        elif reply.next is Next.WAIT and self._standby.arm():
            self._claim_at = math.inf  # the listener always wakes us

    def _watch(self) -> None:
        self._claim_at = min(self._claim_at, time.monotonic() + BLOCK_SECONDS)
        self._queue_watch.arm(but_not=self._unwatched, limited=self._limited)

    def _collect(self, timeout: float) -> None:
        for event in self._inbox.take(timeout):
            if isinstance(event, Question):
                self.batcher.waiting.append(event)
            elif isinstance(event, Attempt):
                self._note_end(event)
                self._claim_at = 0
            elif isinstance(event, Release):
                self.batcher.forget(event.execution)
            else:
                self._waiting = True  # with no room, we pass the watch on
                if event is Wakeup.WATCH:
                    self._watch()
                else:
                    self._claim_at = 0

    def _note_end(self, attempt: Attempt) -> None:
        if attempt not in self._running:
            return
        self._running.remove(attempt)
        claim = attempt.claim
        if attempt.state is State.UNSTARTED:
            self._report.claimed -= 1
            self.batcher.forget(claim.execution)
            return
        if attempt.state is State.DISOWNED:
            self.batcher.forget(claim.execution)
        if self._settings.has_process_per_job and not self._settings.uses_horses:
            self._report.job_names = NO_NAMES
        log_end(attempt)
        lacked_code = attempt.outcome and attempt.outcome.kind is Kind.MISSING_CODE
        if not (lacked_code or claim.termination):  # which may have waited long for a process to record it
            elapsed = claim.elapsed
            self._histograms.observe(claim.queue, "duration", elapsed)
            self._short_jobs = self._short_jobs + 1 if elapsed < SHORT_SECONDS else 0
