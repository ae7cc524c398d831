"""Runs a test's jobs through the worker's own parts, one at a time, with no threads and no time limits."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from datetime import UTC, datetime
from secrets import token_hex
from typing import Any, cast

from rq import Queue
from rq.job import Job
from rq.serializers import Serializer
from rq.worker import BaseWorker

from rq_delayed.api import checkpoints, reports
from rq_delayed.logs.setup import log_missing_jobs
from rq_delayed.model.attempts import Attempt, OutcomeRejectedError, State
from rq_delayed.model.notes import Notes
from rq_delayed.rq_adapter.host import Host
from rq_delayed.store.jobs.commits import Request, commit_request
from rq_delayed.store.leases.lease import Cause, Lease, Terms, close_lease
from rq_delayed.store.leases.round_trips import Next, Reply
from rq_delayed.store.notes.saving import save_notes
from rq_delayed.store.session import Session
from rq_delayed.testing.database import WORKER_NAME
from rq_delayed.testing.escapes import Escapes
from rq_delayed.testing.runs import Run
from rq_delayed.worker.app import App, JobContext, entered
from rq_delayed.worker.patches import rq_globals
from rq_delayed.worker.process.batcher import Batcher, Question
from rq_delayed.worker.process.checkpoint_saver import Saver
from rq_delayed.worker.process.checkpoints import Checkpointer
from rq_delayed.worker.process.functions import Complete, Ending
from rq_delayed.worker.process.job_log import log, log_end
from rq_delayed.worker.process.reporter import Reporter
from rq_delayed.worker.process.runner import RunOptions
from rq_delayed.worker.process.watchdog import Watchdog, WatchdogPenalty
from rq_delayed.worker.process.wiring import wire
from rq_delayed.worker.shared import Report


@dataclass(frozen=True, kw_only=True)
class AppParts:
    queues: Sequence[str]
    serializer: Serializer
    worker_class: type[BaseWorker]
    job_class: type[Job] | None
    queue_class: type[Queue] | None
    job_contexts: Sequence[JobContext]
    exception_handlers: Sequence[Callable[..., Any]]
    results_ttl: int
    drain_after: int | None


class _ThreadlessSaver(Saver):
    """Saves each checkpoint at once, whatever the clock says."""

    def save_soon(self, attempt: Attempt, *, at_once: bool) -> None:
        self._save([attempt])


class _ThreadlessReporter(Reporter):
    def save_soon(self, notes: Notes) -> None:
        save_notes(self._lease, [notes])


class _CountingCheckpointer(Checkpointer):
    """Each run meets a drain once it has made `drain_after` checkpoints."""

    made = 0

    def __init__(self, lease: Lease, watchdog: Watchdog, drain_after: int | None) -> None:
        super().__init__(
            _ThreadlessSaver(lease), watchdog, lambda: drain_after is not None and self.made >= drain_after
        )

    def save(self, value: bytes) -> None:
        super().save(value)
        self.made += 1


class JobSlot:
    """Takes the place of a job process's claim loop, which would wait for jobs and start threads."""

    def __init__(self, session: Session, parts: AppParts, complete: Complete, runs: list[Run]) -> None:
        self.runs, self.escapes = runs, Escapes()
        self.held_seconds = math.inf  # until a pause or a rate lets the next job start
        self._queues = parts.queues
        app = _build_app(session, parts, [*parts.job_contexts, self.escapes.watch])
        self.host = app.host
        terms = Terms(name=WORKER_NAME, queues=parts.queues)
        self.lease = Lease(session, token_hex(8), terms, default_result_ttl=app.host.default_result_ttl)
        self._batcher = Batcher(self.lease)
        # Nothing runs this watchdog, so a job may stand at a breakpoint for as long as it likes.
        watchdog = Watchdog(Report(), lambda attempt: None, stop_timeout=0, overtime=0)
        self._checkpointer = _CountingCheckpointer(self.lease, watchdog, parts.drain_after)
        self._runner, _, self._recorder, _ = wire(
            app,
            RunOptions(observe=self._observe),
            lease=self.lease,
            sender=self,
            watchdog=watchdog,
            checkpointer=self._checkpointer,
            reporter=_ThreadlessReporter(self.lease),
            complete=complete,
        )
        self._unanswered: list[tuple[Attempt, Request]] = []
        self._ending: Ending = (None, None)
        self._committed_error: BaseException | None = None

    def run_next(self) -> Run | None:
        """None if no job is ready."""
        while not (reply := self._round_trip(want=1)).claims:
            if reply.next is Next.GONE:
                raise RuntimeError(
                    "the test worker's records are gone: flush Redis before or after its block"
                )
            if reply.next is not Next.MORE and not reply.has_work_left:
                self.held_seconds = reply.look_in
                return None
        attempt = Attempt(reply.claims[0])
        self._ending, self._committed_error = (None, None), None
        copy_context().run(self._run, attempt)
        self._checkpointer.made = 0
        log_end(attempt)
        self.runs.append(self._describe(attempt))
        if (error := self.escapes.take()) is not None:
            raise error
        return self.runs[-1]

    def ask(self, attempt: Attempt, request: Request) -> Question:
        if attempt.hosted and attempt.state is State.COMMITTING:  # the recorder drops it afterwards
            self._committed_error = attempt.hosted.error
        question = Question(attempt, request)
        self._batcher.waiting = [question]
        with self.escapes.watch():
            self._round_trip(want=0)
        return question

    def tell(self, attempt: Attempt) -> None:
        assert attempt.outcome
        self._unanswered.append((attempt, commit_request(attempt.claim, attempt.outcome)))

    def ended(self, attempt: Attempt) -> None:
        if attempt.state in (State.DISOWNED, State.HANDED_BACK):
            self._batcher.forget(attempt.claim.execution)

    def _run(self, attempt: Attempt) -> None:
        self._runner.run(attempt)
        while self._unanswered:
            try:
                self._recorder.settle(self.ask(*self._unanswered.pop()))
            except OutcomeRejectedError as error:
                self._runner.fail_rejected(attempt, error)

    def _observe(self, ending: Ending) -> None:
        self._ending = ending
        self.escapes.defer_if_for_the_test(ending[1])

    def _round_trip(self, *, want: int) -> Reply:
        self._batcher.send(want=want, queues=self._queues)
        taken = self._batcher.receive()
        assert taken  # the session raises where a worker's would try again
        log_missing_jobs(log, "were claimed", taken[0].missing)
        return taken[0]

    def _describe(self, attempt: Attempt) -> Run:
        claim, hosted, outcome = attempt.claim, attempt.hosted, attempt.outcome
        result, error = self._ending
        if hosted:
            result = hosted.job._result if result is None else result
        error = error if self._committed_error is None else self._committed_error
        status = outcome.kind.value if outcome and attempt.state is not State.DISOWNED else "dropped"
        if attempt.state is State.HANDED_BACK:
            status, result, error = "handed_back", None, None
        func_name, _, args, kwargs = self.host.peek_call(claim) or (None, None, (), {})
        return Run(
            job_id=claim.job_id,
            queue=claim.queue,
            func_name=func_name,
            args=tuple(args),
            kwargs=kwargs,
            at=datetime.fromtimestamp(claim.started, UTC),
            status=status,
            result=result if error is None else None,
            exception=error,
        )


def _build_app(session: Session, parts: AppParts, contexts: Sequence[JobContext]) -> App:
    """With none of the worker's care for Django's connections, which would close the test's own."""
    in_job_context = cast(Any, entered(contexts))
    host = Host(
        queues=parts.queues,
        session=session,
        worker_class=parts.worker_class,
        job_class=parts.job_class,
        queue_class=parts.queue_class,
        death_penalty_class=WatchdogPenalty,
        in_job_context=in_job_context,
        serializer=cast(Any, parts.serializer),
        exception_handlers=[in_job_context(handler) for handler in parts.exception_handlers] or None,
        default_result_ttl=parts.results_ttl,
    )
    return App(session=session, host=host, job_contexts=contexts)


@contextmanager
def open_slot(session: Session, parts: AppParts, complete: Complete, runs: list[Run]) -> Iterator[JobSlot]:
    with ExitStack() as stack:
        # A job process sets these for the rest of its life.
        stack.callback(_restore_variable, "RQ_WORKER_ID", os.environ.get("RQ_WORKER_ID"))
        stack.callback(setattr, checkpoints, "backend", checkpoints.backend)
        stack.callback(setattr, reports, "backend", reports.backend)
        slot = JobSlot(session, parts, complete, runs)
        stack.enter_context(rq_globals.installed(slot.host))
        slot.lease.open()
        stack.callback(close_lease, session, slot.lease.id, Cause.UNSTARTED, "")
        yield slot


def _restore_variable(name: str, value: str | None) -> None:
    os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value
