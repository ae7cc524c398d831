"""Records the outcomes that take RQ's own code, on a thread that may block."""

import logging
from collections.abc import Callable
from contextlib import suppress

from rq.timeouts import JobTimeoutException

from rq_delayed.errors import Interrupted, JobCrashedError, JobInterruptedError
from rq_delayed.store.claims import Verdict, VerdictKind
from rq_delayed.store.fence import Disowned
from rq_delayed.worker.app import App, entered
from rq_delayed.worker.attempt import Attempt
from rq_delayed.worker.job_log import log_job
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.watchdog import Watchdog, timeout_message

# After this many, a failure is recorded without the app's code, which is what kills the process.
TRIES_WITH_CALLBACKS = 2


class Recorder:
    def __init__(self, app: App, watchdog: Watchdog, settings: WorkerSettings) -> None:
        self._app, self._host, self._watchdog, self._settings = app, app.host, watchdog, settings

    def record_outcome(self, attempt: Attempt, error: BaseException | None) -> None:
        """For a job that has run."""
        if attempt.stop_reason:
            self._record_stop(attempt, attempt.stop_reason)
        else:
            self._safely(
                attempt, lambda: self._host.record(attempt.claim, attempt.job(), attempt.value, error)
            )

    def run_and_record(self, attempt: Attempt, execute: Callable[[], object]) -> None:
        def when_run() -> None:
            self._watchdog.disarm(attempt, has_run=True)
            if attempt.abandoned:
                raise Disowned
            if attempt.stop_reason:
                raise Interrupted

        def perform() -> None:
            with suppress(Interrupted):
                self._host.run_and_record(attempt.claim, attempt.job(), execute, when_run)

        self._safely(attempt, perform)
        if attempt.stop_reason and not attempt.abandoned:
            self._record_stop(attempt, attempt.stop_reason)

    def record_verdict(self, attempt: Attempt, verdict: Verdict) -> None:
        self._watchdog.disarm(attempt, has_run=True)
        self._safely(attempt, lambda: self._fail(attempt, verdict))

    def _record_stop(self, attempt: Attempt, reason: Verdict) -> None:
        if reason.kind == VerdictKind.INTERRUPTED and self._settings.on_interrupt == "requeue":
            # The supervisor hands it back once this process is gone, so that two attempts never overlap.
            log_job(logging.WARNING, attempt.claim, "was interrupted, and goes back to its queue")
        else:
            self.record_verdict(attempt, reason)

    def _fail(self, attempt: Attempt, verdict: Verdict) -> None:
        claim, host = attempt.claim, self._host
        if verdict.failed_tries >= TRIES_WITH_CALLBACKS:
            message = f"The job failed ({verdict.kind}: {verdict.detail}), and its callbacks did not return."
            host.record_failure(claim, host.build_job(claim, salvage=True), message)
            return

        job = attempt.job()
        match verdict.kind:
            case VerdictKind.STOPPED:
                host.record_failure(claim, job, "Job stopped by user, work-horse terminated.", stopped=True)
            case VerdictKind.KILLED:
                host.record_failure(claim, job, f"Work-horse terminated unexpectedly; {verdict.detail}")
            case VerdictKind.TIMEOUT:
                message = f"{timeout_message(claim.timeout(host.queue_class))}, and {verdict.detail}"
                host.record(claim, job, None, JobTimeoutException(message))
            case VerdictKind.CRASHED:
                job.retries_left = job.retries_left and 0
                message = f"The job crashed too often. The last time it ran alone, and {verdict.detail}"
                host.record(claim, job, None, JobCrashedError(message))
            case VerdictKind.INTERRUPTED:
                job.retries_left = job.retries_left and 0
                message = f"The job was interrupted and must not run twice: {verdict.detail}"
                host.record(claim, job, None, JobInterruptedError(message))

    def _safely(self, attempt: Attempt, record: Callable[[], None]) -> None:
        """Whatever the app's code or a damaged job does here, the attempt ends."""
        claim = attempt.claim
        try:
            with entered(self._app.framework_contexts):
                record()
        except Disowned:
            log_job(logging.WARNING, claim, "is no longer this attempt's: its outcome is dropped")
        except BaseException as error:
            log_job(logging.ERROR, claim, "can't be recorded by RQ, and fails", error=error)
            with suppress(Disowned):
                self._host.record_unrecordable(claim, error)
        else:
            if not attempt.stop_reason or attempt.stop_reason.kind != VerdictKind.INTERRUPTED:
                status = attempt.job().get_status(refresh=False).value
                log_job(logging.INFO, claim, f"ended as {status} after {claim.elapsed:.3f} s")
