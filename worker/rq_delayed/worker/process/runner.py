"""The one route of every attempt: load the job, call its function, record the outcome.

Whatever the app's code or a damaged job does, the attempt ends. The runner reaches Redis only through its
`Recorder`, and runs wherever it is called: `executors.py` chooses the place.
"""

import logging
import os
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from rq_delayed.api.snoozing import Snooze
from rq_delayed.errors import Interrupted
from rq_delayed.model import keys
from rq_delayed.model.attempts import (
    Attempt,
    CutShort,
    OutcomeRejectedError,
    Recorder,
    State,
    current_attempt,
)
from rq_delayed.model.claims import TRIES_WITH_CALLBACKS, Termination, TerminationKind
from rq_delayed.model.outcomes import Kind
from rq_delayed.rq_adapter import rules
from rq_delayed.rq_adapter.host import Call
from rq_delayed.store.jobs import large_values
from rq_delayed.tracing import active_tracer
from rq_delayed.tracing.sentry import excuse_in_sentry
from rq_delayed.worker.app import App, entered
from rq_delayed.worker.background.spawned import has_background_work, subprocesses_of
from rq_delayed.worker.process.checkpoints import AT_CHECKPOINT
from rq_delayed.worker.process.functions import Caller, Ending
from rq_delayed.worker.process.job_log import log_job, log_start
from rq_delayed.worker.process.terminations import fail_terminated

_NO_ERRORS = (Snooze, Interrupted, CutShort)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    has_process_per_job: bool = False
    logs_start: bool = True
    logs_description: bool = True
    on_interrupt: str = "requeue"
    keeps_all_logs: bool = False
    # Gets the very objects that a job returned or raised, which Redis has only in serialized form.
    observe: Callable[[Ending], None] | None = None


class Runner:
    def __init__(self, app: App, options: RunOptions, caller: Caller, recorder: Recorder) -> None:
        self._host, self._contexts, self._options = app.host, app.framework_contexts, options
        self._caller, self._recorder, self._is_traced = caller, recorder, app.is_traced
        active_tracer()  # its imports, before any fork
        excuse_in_sentry(*_NO_ERRORS)

    def run(self, attempt: Attempt) -> None:
        """The whole route, on a thread that may block."""
        self._begin(attempt)
        self._run_to_end(attempt, self._load_and_call)

    async def run_as_task(self, attempt: Attempt, call: Call) -> Ending | None:
        """As much of the route as never blocks. If it returns an ending, a thread must `finish` with it."""
        self._begin(attempt)
        ending = await self._caller.run_as_task(attempt, call)
        if not (self._host.is_plain(ending[0]) and self._commit_if_plain(attempt, ending)):
            return ending
        self._end(attempt)
        return None

    def finish(self, attempt: Attempt, ending: Ending) -> None:
        """The rest of the route, for a job whose function has ended elsewhere."""
        self._enter(attempt)
        self._run_to_end(attempt, partial(self._record, ending=ending))

    def fail_rejected(self, attempt: Attempt, error: OutcomeRejectedError) -> None:
        """Records once more, if Redis has rejected an outcome that nobody waited for."""
        current_attempt.set(attempt)
        self._run_to_end(attempt, partial(self._record_rejection, error=error))

    def _enter(self, attempt: Attempt) -> None:
        current_attempt.set(attempt)
        if self._is_traced and (tracer := active_tracer()):
            tracer.enter(attempt)

    def _end(self, attempt: Attempt) -> None:
        if attempt.span:
            attempt.span.end(attempt)
        self._recorder.end(attempt)

    def _begin(self, attempt: Attempt) -> None:
        self._enter(attempt)
        claim = attempt.claim
        if self._options.has_process_per_job:  # only then: the C library never frees such a value
            with suppress(ValueError):  # an id with a null byte
                os.environ["RQ_JOB_ID"] = claim.job_id
        if self._options.logs_start and not claim.termination:
            log_start(claim, with_description=self._options.logs_description)

    def _load_and_call(self, attempt: Attempt) -> None:
        claim, termination = attempt.claim, attempt.claim.termination
        if termination and termination.failed_tries > TRIES_WITH_CALLBACKS:
            cause = f"{termination.kind}: {termination.detail}"
            self._fail_without_the_app(
                attempt, f"The job failed ({cause}), and the app's handlers did not return."
            )
            return
        if claim.left_out:
            self._recorder.load_large_values(attempt)
        if termination:
            self._fail(attempt, termination)
        elif self._host.overrides.why_perform_job:  # the app's own code calls the function, and records
            with entered(self._contexts):
                self._host.perform(
                    attempt,
                    lambda: self._caller.call(attempt, self._host.call(attempt)),
                    lambda step: self._try_or_record_stop(attempt, lambda _: step()),
                )
        else:
            self._record(attempt, self._caller.run(attempt))

    def _record(self, attempt: Attempt, ending: Ending) -> None:
        if self._options.observe:
            self._options.observe(ending)
        if not self._commit_if_plain(attempt, ending):
            self._recorder.end_run(attempt)
            excuse_in_sentry(*_NO_ERRORS)  # the job's own module may have set it up
            with entered(self._contexts):
                self._host.run_callbacks(attempt, *ending)

    def _commit_if_plain(self, attempt: Attempt, ending: Ending) -> bool:
        """Most jobs just return, and need none of RQ's code. This never waits for Redis."""
        value, error = ending
        if error is not None or attempt.state is not State.FINALIZING:
            return False
        try:
            outcome = self._host.plain_success(attempt, value)
        except BaseException:  # RQ's code meets it again, and fails the job
            return False
        if not outcome or large_values.is_large(outcome):
            return False
        self._recorder.commit_at_end(attempt, outcome)
        return True

    def _record_rejection(self, attempt: Attempt, error: OutcomeRejectedError) -> None:
        assert attempt.outcome
        if attempt.outcome.kind in (Kind.FINISHED, Kind.REPEATED):
            rules.forbid_retry(self._host.job(attempt))  # another run would end in the same way
            self._record(attempt, (None, error))
        else:  # its callback and handlers have run
            trace = attempt.outcome.trace  # all that is left of the error, after its work horse
            raise error from (
                (attempt.hosted and attempt.hosted.error) or (Exception(trace) if trace else None)
            )

    def _record_stop(self, attempt: Attempt) -> None:
        assert attempt.termination
        has_checkpoint = attempt.termination is AT_CHECKPOINT or keys.CHECKPOINT_FIELD in attempt.claim.fields
        may_run_again = has_checkpoint or self._options.on_interrupt == "requeue"
        if subprocesses := subprocesses_of(attempt):
            subprocesses.kill()
        if attempt.termination is AT_CHECKPOINT and not has_background_work(attempt):
            self._recorder.hand_back(attempt)  # at once: the process's other jobs may take minutes
        elif attempt.termination.kind == TerminationKind.INTERRUPTED and may_run_again:
            # It is not handed back from here, so that two attempts never overlap.
            self._recorder.leave_interrupted(attempt)
        else:
            attempt.move(State.FINALIZING)
            self._fail(attempt, attempt.termination)

    def _fail(self, attempt: Attempt, termination: Termination) -> None:
        with entered(self._contexts):
            fail_terminated(self._host, attempt, termination)

    def _fail_without_the_app(self, attempt: Attempt, message: str) -> None:
        self._recorder.commit(
            attempt, rules.last_resort(attempt.claim, message, self._host.default_failure_ttl)
        )

    def _run_to_end(self, attempt: Attempt, step: Callable[[Attempt], None]) -> None:
        self._try_or_record_stop(attempt, step)
        if attempt.state is State.ABANDONED:  # whoever abandoned it has freed its slot
            attempt.has_ended_late = True
        else:
            self._end(attempt)

    def _try_or_record_stop(self, attempt: Attempt, step: Callable[[Attempt], object]) -> None:
        self._try(attempt, step)
        if attempt.state is State.STOPPING:
            self._try(attempt, self._record_stop)

    def _try(self, attempt: Attempt, step: Callable[[Attempt], object]) -> None:
        try:
            step(attempt)
        except CutShort:
            pass
        except BaseException as error:
            if self._options.observe:
                self._options.observe((None, error))
            event = "can't be run or recorded, and fails" if attempt.needs_outcome else "raised after its end"
            log_job(logging.ERROR, attempt.claim, event, error=error)
            if attempt.needs_outcome:
                with suppress(CutShort):
                    self._fail_without_the_app(attempt, "".join(traceback.format_exception(error)))
