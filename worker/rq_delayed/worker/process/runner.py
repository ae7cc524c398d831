"""Takes one attempt from its claim to its end. Whatever the app's code or a damaged job does, it ends."""

import logging
import os
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from rq_delayed.model import keys
from rq_delayed.model.attempts import Attempt, CutShort, OutcomeRejectedError, State, current_attempt
from rq_delayed.model.claims import TRIES_WITH_CALLBACKS, Verdict, VerdictKind
from rq_delayed.model.outcomes import Kind
from rq_delayed.rq_adapter import rules
from rq_delayed.store.jobs import large_values
from rq_delayed.store.session import Session
from rq_delayed.worker.app import App, entered
from rq_delayed.worker.process.checkpoints import AT_CHECKPOINT
from rq_delayed.worker.process.functions import Caller, Ending
from rq_delayed.worker.process.job_log import log_job, log_start
from rq_delayed.worker.process.recorder import BatchRecorder
from rq_delayed.worker.process.spawned import has_background_work, subprocesses_of
from rq_delayed.worker.process.verdicts import fail_by_verdict
from rq_delayed.worker.settings import WorkerSettings


class Runner:
    def __init__(
        self,
        *,
        app: App,
        settings: WorkerSettings,
        session: Session,
        caller: Caller,
        recorder: BatchRecorder,
    ) -> None:
        self._app, self._host, self._settings, self._session = app, app.host, settings, session
        self._caller, self._recorder = caller, recorder

    def begin(self, attempt: Attempt) -> None:
        current_attempt.set(attempt)
        claim = attempt.claim
        if self._settings.has_process_per_job:  # only then: the C library never frees such a value
            with suppress(ValueError):  # an id with a null byte
                os.environ["RQ_JOB_ID"] = claim.job_id
        if not claim.verdict:
            log_start(claim, with_description=not self._settings.disable_job_desc_logging)

    def run(self, attempt: Attempt) -> None:
        """On a thread that may block."""
        self.begin(attempt)
        if attempt.claim.verdict or attempt.claim.left_out or self._host.overrides.why_perform_job:
            self._see_through(attempt, self._run_in_steps)
            return
        ending = self._caller.run(attempt)
        self.finish(attempt, ending)
        del ending  # an error's traceback leads to this frame, and the cycle would keep the job's variables

    def commit_if_plain(self, attempt: Attempt, ending: Ending) -> bool:
        """Most jobs just return, and need none of RQ's code. This never waits for Redis."""
        value, error = ending
        if error is not None or attempt.state is not State.CONCLUDING:
            return False
        try:
            outcome = self._host.plain_success(attempt, value)
        except BaseException:  # `finish` meets it again, and fails the job
            return False
        if not outcome or large_values.is_large(outcome):
            return False
        self._recorder.commit_at_end(attempt, outcome)
        self._recorder.end(attempt)
        return True

    def finish(self, attempt: Attempt, ending: Ending) -> None:
        """For a job whose function has ended. On a thread that may block."""
        current_attempt.set(attempt)
        if not self.commit_if_plain(attempt, ending):
            self._see_through(attempt, partial(self._run_callbacks, ending=ending))

    def fail_rejected(self, attempt: Attempt, error: OutcomeRejectedError) -> None:
        """For an outcome that nobody waited for. On a thread that may block."""
        current_attempt.set(attempt)
        self._see_through(attempt, partial(self._fail_rejected, error=error))

    def _fail_rejected(self, attempt: Attempt, error: OutcomeRejectedError) -> None:
        assert attempt.outcome
        if attempt.outcome.kind in (Kind.FINISHED, Kind.REPEATED):
            rules.forbid_retry(self._host.job(attempt))  # another run would end in the same way
            self._run_callbacks(attempt, (None, error))
        else:  # its callback and handlers have run
            raise error from (attempt.hosted and attempt.hosted.error)

    def _run_in_steps(self, attempt: Attempt) -> None:
        claim = attempt.claim
        if claim.verdict and claim.verdict.failed_tries > TRIES_WITH_CALLBACKS:
            cause = f"{claim.verdict.kind}: {claim.verdict.detail}"
            self._fail_without_the_app(
                attempt, f"The job failed ({cause}), and the app's handlers did not return."
            )
        elif claim.left_out and not large_values.fetch_left_out(self._session, claim):
            self._recorder.end_run(attempt)
            attempt.move(State.DISOWNED)
        elif claim.verdict:
            self._fail(attempt, claim.verdict)
        elif self._host.overrides.why_perform_job:
            with entered(self._app.framework_contexts):
                self._host.perform(attempt, lambda: self._caller.call(attempt, self._host.call(attempt)))
        else:
            self._run_callbacks(attempt, self._caller.run(attempt))

    def _run_callbacks(self, attempt: Attempt, ending: Ending) -> None:
        self._recorder.end_run(attempt)
        with entered(self._app.framework_contexts):
            self._host.conclude(attempt, *ending)

    def _fail(self, attempt: Attempt, verdict: Verdict) -> None:
        with entered(self._app.framework_contexts):
            fail_by_verdict(self._host, attempt, verdict)

    def _stop(self, attempt: Attempt) -> None:
        assert attempt.verdict
        has_checkpoint = attempt.verdict is AT_CHECKPOINT or keys.CHECKPOINT_FIELD in attempt.claim.fields
        may_run_again = has_checkpoint or self._settings.on_interrupt == "requeue"
        if subprocesses := subprocesses_of(attempt):
            subprocesses.kill()
        if attempt.verdict is AT_CHECKPOINT and not has_background_work(attempt):
            self._recorder.hand_back(attempt)  # at once: the process's other jobs may take minutes
        elif attempt.verdict.kind == VerdictKind.INTERRUPTED and may_run_again:
            # It is not handed back from here, so that two attempts never overlap.
            self._recorder.leave_interrupted(attempt)
        else:
            attempt.move(State.CONCLUDING)
            self._fail(attempt, attempt.verdict)

    def _fail_without_the_app(self, attempt: Attempt, message: str) -> None:
        self._recorder.commit(
            attempt, rules.last_resort(attempt.claim, message, self._host.default_failure_ttl)
        )

    def _see_through(self, attempt: Attempt, step: Callable[[Attempt], None]) -> None:
        self._take_step(attempt, step)
        if attempt.state is State.STOPPING:
            self._take_step(attempt, self._stop)
        if attempt.state is State.ABANDONED:  # whoever abandoned it has freed its slot
            attempt.is_let_go = True
        else:
            self._recorder.end(attempt)

    def _take_step(self, attempt: Attempt, step: Callable[[Attempt], None]) -> None:
        try:
            step(attempt)
        except CutShort:
            pass
        except BaseException as error:
            event = "can't be run or recorded, and fails" if attempt.needs_outcome else "raised after its end"
            log_job(logging.ERROR, attempt.claim, event, error=error)
            if attempt.needs_outcome:
                with suppress(CutShort):
                    self._fail_without_the_app(attempt, "".join(traceback.format_exception(error)))
