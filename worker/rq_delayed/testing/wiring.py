"""A job process's own parts, put together with one slot and no threads. No other file here knows them."""

import math
import os
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from datetime import UTC, datetime
from secrets import token_hex
from types import SimpleNamespace
from typing import Any, cast

from rq import Queue
from rq.job import Job
from rq.registry import BaseRegistry
from rq.serializers import Serializer
from rq.timeouts import BaseDeathPenalty
from rq.worker import BaseWorker

from rq_delayed.api import checkpoints
from rq_delayed.logs.setup import log_missing_jobs
from rq_delayed.model.attempts import Attempt, OutcomeRejectedError, State
from rq_delayed.model.outcomes import Outcome
from rq_delayed.rq_adapter import current_job
from rq_delayed.rq_adapter.host import Host
from rq_delayed.store.jobs.commits import Request
from rq_delayed.store.leases.lease import Cause, Lease, Terms, close_lease
from rq_delayed.store.leases.round_trips import Next, Reply
from rq_delayed.store.session import Session
from rq_delayed.testing.database import WORKER_NAME
from rq_delayed.testing.escapes import Escapes
from rq_delayed.testing.runs import Run
from rq_delayed.worker.app import App, JobContext, entered
from rq_delayed.worker.process.batches import Batcher, Question
from rq_delayed.worker.process.checkpoint_saver import Saver
from rq_delayed.worker.process.checkpoints import CheckpointKeeper
from rq_delayed.worker.process.functions import Caller, Ending
from rq_delayed.worker.process.job_log import log, log_end
from rq_delayed.worker.process.recorder import BatchRecorder
from rq_delayed.worker.process.runner import Runner
from rq_delayed.worker.process.watchdog import Watchdog
from rq_delayed.worker.shared import Report

Complete = Callable[[Coroutine[Any, Any, Ending]], Ending]

# Those of a worker's settings that the runner reads.
_SETTINGS = SimpleNamespace(has_process_per_job=False, disable_job_desc_logging=False, on_interrupt="requeue")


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


class _NoTimeLimit(BaseDeathPenalty):
    """A job may stand at a breakpoint for as long as it likes."""

    def setup_death_penalty(self) -> None:
        pass

    def cancel_death_penalty(self) -> None:
        pass


class _IdleWatchdog(Watchdog):
    """It moves attempts between their states, and stops none."""

    def __init__(self) -> None:
        super().__init__(Report(), 0, lambda attempt: None)

    def _handle_signal(self) -> None:
        pass


class _ThreadlessSaver(Saver):
    """Saves each checkpoint at once, whatever the clock says."""

    def save_soon(self, attempt: Attempt, *, at_once: bool) -> None:
        self._save([attempt])


class _CountingKeeper(CheckpointKeeper):
    """Each run meets a drain once it has made `drain_after` checkpoints."""

    made = 0

    def __init__(self, lease: Lease, watchdog: Watchdog, drain_after: int | None) -> None:
        super().__init__(
            _ThreadlessSaver(lease), watchdog, lambda: drain_after is not None and self.made >= drain_after
        )

    def keep(self, value: bytes) -> None:
        super().keep(value)
        self.made += 1


class _WatchedRecorder(BatchRecorder):
    """Keeps a job's error, which the worker lets go of once the attempt has ended."""

    error: BaseException | None = None

    def _begin_commit(self, attempt: Attempt, outcome: Outcome) -> None:
        if attempt.hosted:
            self.error = attempt.hosted.error
        super()._begin_commit(attempt, outcome)


class _WatchedRunner(Runner):
    """Keeps what the worker stores only in serialized form."""

    escapes: Escapes
    ending: Ending = (None, None)

    def commit_if_plain(self, attempt: Attempt, ending: Ending) -> bool:
        self.ending = ending
        return super().commit_if_plain(attempt, ending)

    def _take_step(self, attempt: Attempt, step: Callable[[Attempt], None]) -> None:
        def watched(attempt: Attempt) -> None:
            try:
                with self.escapes.watch():
                    step(attempt)
            except Exception as error:  # the job is damaged, or Redis refuses its outcome
                self.ending = (None, error)
                raise

        super()._take_step(attempt, watched)


class JobSlot:
    """Runs one job at a time on the calling thread. It also stands in for the recorder's `ClaimLoop`."""

    def __init__(self, session: Session, parts: AppParts, complete: Complete, runs: list[Run]) -> None:
        self.runs, self.escapes = runs, Escapes()
        self.held_seconds = math.inf  # until a pause or a rate lets the next job start
        self._queues = parts.queues
        app = _build_app(session, parts, [*parts.job_contexts, self.escapes.watch])
        self._host = app.host
        terms = Terms(name=WORKER_NAME, queues=parts.queues)
        self.lease = Lease(session, token_hex(8), terms, default_result_ttl=app.host.default_result_ttl)
        self._batcher = Batcher(self.lease)
        watchdog = _IdleWatchdog()
        self._recorder = _WatchedRecorder(self.lease, cast(Any, self), watchdog)
        self.keeper = _CountingKeeper(self.lease, watchdog, parts.drain_after)
        app.host.attach(WORKER_NAME, self._recorder)
        self._runner = _WatchedRunner(
            app=app,
            settings=cast(Any, _SETTINGS),
            session=session,
            caller=Caller(app, watchdog, complete, process_lasts=True),
            recorder=self._recorder,
        )
        self._runner.escapes = self.escapes
        self._unanswered: list[tuple[Attempt, Request]] = []

    def run_next(self) -> Run | None:
        """None if no job is ready."""
        while not (turn := self._round_trip(want=1)).claims:
            if turn.next is Next.GONE:
                raise RuntimeError(
                    "the test worker's records are gone: flush Redis before or after its block"
                )
            if turn.next is not Next.MORE and not turn.is_releasing:
                self.held_seconds = turn.look_in
                return None
        attempt = Attempt(turn.claims[0])
        self._runner.ending, self._recorder.error = (None, None), None
        copy_context().run(self._see_through, attempt)
        self.keeper.made = 0
        log_end(attempt)
        self.runs.append(self._describe(attempt))
        if (error := self.escapes.take()) is not None:
            raise error
        return self.runs[-1]

    def ask(self, attempt: Attempt, request: Request) -> Question:
        question = Question(attempt, request)
        self._batcher.waiting = [question]
        with self.escapes.watch():
            self._round_trip(want=0)
        return question

    def tell(self, attempt: Attempt, request: Request) -> None:
        self._unanswered.append((attempt, request))

    def ended(self, attempt: Attempt) -> None:
        if attempt.state in (State.DISOWNED, State.HANDED_BACK):
            self._batcher.forget(attempt.claim.execution)

    def _see_through(self, attempt: Attempt) -> None:
        self._runner.run(attempt)
        while self._unanswered:
            try:
                self._recorder.settle(self.ask(*self._unanswered.pop()))
            except OutcomeRejectedError as error:
                self._runner.fail_rejected(attempt, error)

    def _round_trip(self, *, want: int) -> Reply:
        self._batcher.send(want=want, queues=self._queues)
        taken = self._batcher.receive()
        assert taken  # the session raises where a worker's would try again
        log_missing_jobs(log, "were claimed", taken[0].missing)
        return taken[0]

    def _describe(self, attempt: Attempt) -> Run:
        claim, hosted, outcome = attempt.claim, attempt.hosted, attempt.outcome
        result, error = self._runner.ending
        if hosted:
            result = hosted.job._result if result is None else result
        error = error if self._recorder.error is None else self._recorder.error
        status = outcome.kind.value if outcome and attempt.state is not State.DISOWNED else "dropped"
        if attempt.state is State.HANDED_BACK:
            status, result, error = "handed_back", None, None
        func_name, _, args, kwargs = self._host.peek_call(claim) or (None, None, (), {})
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
        death_penalty_class=_NoTimeLimit,
        in_job_context=in_job_context,
        serializer=cast(Any, parts.serializer),
        exception_handlers=[in_job_context(handler) for handler in parts.exception_handlers] or None,
        default_result_ttl=parts.results_ttl,
    )
    return App(
        changes={},
        session=session,
        host=host,
        lifespans=(),
        framework_contexts=(),
        job_contexts=contexts,
        around_coroutine=None,
    )


@contextmanager
def open_slot(session: Session, parts: AppParts, complete: Complete, runs: list[Run]) -> Iterator[JobSlot]:
    with ExitStack() as stack:
        # A host takes these over for the life of its process.
        stack.enter_context(current_job.restored_afterwards())
        stack.callback(setattr, BaseRegistry, "death_penalty_class", BaseRegistry.death_penalty_class)
        stack.callback(_restore_variable, "RQ_WORKER_ID", os.environ.get("RQ_WORKER_ID"))
        slot = JobSlot(session, parts, complete, runs)
        stack.callback(setattr, checkpoints, "keeper", checkpoints.keeper)
        checkpoints.keeper = slot.keeper
        slot.lease.open()
        stack.callback(close_lease, session, slot.lease.id, Cause.UNSTARTED, "")
        yield slot


def _restore_variable(name: str, value: str | None) -> None:
    os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value
