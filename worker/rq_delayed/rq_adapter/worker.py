"""The base class that goes between the app's worker class and RQ's.

Where RQ's `perform_job`, or sequence.py, would have RQ write to Redis, it reaches the methods below, which
commit an `Outcome` instead.
"""

import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from redis import Redis
from rq import Queue, Retry
from rq.executions import Execution
from rq.job import Job, JobStatus

from rq_delayed.api.snoozing import snooze_in
from rq_delayed.model import keys
from rq_delayed.model.attempts import (
    Attempt,
    CutShort,
    OutcomeRejectedError,
    Recorder,
    State,
    current_attempt,
)
from rq_delayed.model.claims import Claim, TerminationKind
from rq_delayed.model.outcomes import Kind, Outcome
from rq_delayed.rq_adapter import rules, versions
from rq_delayed.rq_adapter.jobs import Decorator, HostedJob, make_settings_storable, prepare_callback
from rq_delayed.rq_adapter.missing_code import cause_of_lack
from rq_delayed.rq_adapter.overrides import Overrides, is_stock

Rule = Callable[[Claim, HostedJob], Outcome]


def attempt_of(job: Job) -> Attempt | None:
    """None for any other job, such as a dead stock worker's that RQ's maintenance fails."""
    attempt = current_attempt.get()
    return attempt if attempt and attempt.hosted and attempt.claim.job_id == job.id else None


class HostedWorker(versions.PerformingWorker):
    # The host sets these.
    recorder: Recorder
    in_job_context: Decorator | None
    overrides: Overrides
    default_failure_ttl: int | None

    def _set_connection(self, connection: Redis) -> Redis:
        return connection  # RQ would raise its timeout to minutes

    # RQ keeps these two per worker. Ours runs many jobs at once.
    @property
    def execution(self) -> Execution | None:
        attempt = current_attempt.get()
        return attempt.hosted.execution if attempt and attempt.hosted else None

    @execution.setter
    def execution(self, execution: Execution | None) -> None:
        pass

    @property
    def _stopped_job_id(self) -> str | None:
        attempt = current_attempt.get()
        is_stopped = attempt and attempt.termination and attempt.termination.kind == TerminationKind.STOPPED
        return attempt.claim.job_id if attempt and is_stopped else None

    @_stopped_job_id.setter
    def _stopped_job_id(self, job_id: str | None) -> None:
        pass

    def prepare_job_execution(self, job: Job, remove_from_intermediate_queue: bool = False) -> None:
        """The claim has written all of this."""

    def handle_execution_ended(self, job: Job, queue: Queue, heartbeat_ttl: int) -> None:
        """RQ calls this before every callback, so it is where a disowned attempt is cut short."""
        if not (attempt := attempt_of(job)):
            super().handle_execution_ended(job, queue, heartbeat_ttl)
            return
        self.end_run(attempt)
        has_failed = job._status == JobStatus.FAILED
        if has_failed:
            attempt.hosted.error = sys.exception()
            self.put_off_if_asked(attempt, attempt.hosted.error)
        else:
            attempt.hosted.has_returned = True
        acts_on_success = job._success_callback_name or self.overrides.acts_on_success
        if self._acts_on_failure(job) if has_failed else acts_on_success:
            self.recorder.owns_job(attempt)
            prepare_callback(job, "failure" if has_failed else "success", self.in_job_context)

    def put_off_if_asked(self, attempt: Attempt, error: BaseException | None) -> None:
        """Raises `CutShort` if the error is no failure, and the job has gone back to wait."""
        # From a callback or a handler, a snooze would run a job again whose end has been acted on.
        has_ended = attempt.hosted.has_returned or attempt.hosted.error not in (None, error)
        if (snooze := snooze_in(error)) and not (attempt.termination or has_ended):
            make_settings_storable(attempt.hosted.job)
            self.recorder.commit(attempt, rules.snoozed(attempt.claim, attempt.hosted, snooze))
            raise CutShort
        self._put_back_if_lacking(attempt, error)

    def _put_back_if_lacking(self, attempt: Attempt, error: BaseException | None) -> None:
        cause = cause_of_lack(attempt.hosted.job, error) if error and not attempt.termination else None
        if cause is None:
            return
        attempt.hosted.lacks_code = True
        if keys.WAIT_UNTIL_FIELD in attempt.claim.fields:
            line = "".join(traceback.format_exception_only(cause))
            with suppress(OutcomeRejectedError):  # it then fails with its own error
                self.recorder.commit(
                    attempt, Outcome(kind=Kind.MISSING_CODE, ended=attempt.claim.now, error=line)
                )
                raise CutShort

    def _acts_on_failure(self, job: Job) -> bool:
        """If not, the commit's own check of the ownership is soon enough, which spares a round trip."""
        is_patched = not (
            is_stock(versions.PerformingWorker.perform_job) and is_stock(type(self).handle_exception)
        )
        return bool(
            job._failure_callback_name or self._exc_handlers or self.overrides.runs_after_commit or is_patched
        )

    def end_run(self, attempt: Attempt) -> None:
        self.recorder.end_run(attempt)
        job, claim = attempt.hosted.job, attempt.claim
        job.started_at = datetime.fromtimestamp(claim.started, UTC)
        job.ended_at = datetime.fromtimestamp(claim.now, UTC)

    def handle_job_success(self, job: Job, queue: Queue, *args: Any, **kwargs: Any) -> None:
        self._end_by_rule(
            job,
            lambda claim, hosted: rules.success(claim, hosted, self.default_result_ttl),
            lambda: super(HostedWorker, self).handle_job_success(job, queue, *args, **kwargs),
        )

    def handle_job_retry(self, job: Job, queue: Queue, retry: Retry, *args: Any, **kwargs: Any) -> None:
        if not versions.RECORDS_RETURNED_RETRIES and rules.has_spent(job, retry):
            super().handle_job_retry(job, queue, retry, *args, **kwargs)  # which calls `handle_job_failure`
            return
        self._end_by_rule(
            job,
            lambda claim, hosted: rules.returned_retry(claim, hosted, retry, self.default_failure_ttl),
            lambda: super(HostedWorker, self).handle_job_retry(job, queue, retry, *args, **kwargs),
        )

    def handle_job_failure(
        self,
        job: Job,
        queue: Queue,
        started_job_registry: Any = None,
        exc_string: str = "",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        stopped, listed = self._stopped_job_id == job.id, not self.disable_default_exception_handler
        exc_string = exc_string.encode(errors="backslashreplace").decode()  # as from a file's name
        if attempt := attempt_of(job):
            attempt.hosted.trace = exc_string
        self._end_by_rule(
            job,
            lambda claim, hosted: rules.failure(
                claim, hosted, exc_string, self.default_failure_ttl, stopped=stopped, listed=listed
            ),
            lambda: super(HostedWorker, self).handle_job_failure(
                job, queue, started_job_registry, exc_string, *args, **kwargs
            ),
            exc_string=exc_string,
        )

    def _end_by_rule(self, job: Job, rule: Rule, rqs_own: Callable[[], None], exc_string: str = "") -> None:
        attempt = attempt_of(job)
        if attempt is None:
            rqs_own()
        elif attempt.state not in (State.RECORDED, State.SUPERSEDED):  # or an override raised after super()
            attempt.hosted.job = job
            if attempt.state is not State.FINALIZING or not job.ended_at:  # an override skipped that hook
                self.end_run(attempt)
            make_settings_storable(job)
            try:
                self.commit(attempt, rule, rqs_own, exc_string)
            except OutcomeRejectedError:
                rules.forbid_retry(job)  # another run would end in the same way
                raise

    def commit(self, attempt: Attempt, rule: Rule, rqs_own: Callable[[], None], exc_string: str) -> None:
        job = attempt.hosted.job
        outcome = rule(attempt.claim, attempt.hosted)
        if self.overrides.runs_after_commit or versions.has_webhooks(job):
            self.recorder.commit(attempt, outcome)
        else:
            self.recorder.commit_at_end(attempt, outcome)
        job._status = JobStatus(outcome.status)
        if job._status == JobStatus.FAILED:
            versions.send_webhooks(job, JobStatus.FAILED, exc_string=exc_string)
