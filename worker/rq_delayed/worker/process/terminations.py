"""Fails a job that did not end by itself, in the way that RQ's callbacks and handlers expect."""

from rq.timeouts import JobTimeoutException

from rq_delayed.errors import JobCrashedError, JobInterruptedError
from rq_delayed.model.attempts import Attempt
from rq_delayed.model.claims import TRIES_WITH_CALLBACKS, Verdict, VerdictKind
from rq_delayed.rq_adapter import rules
from rq_delayed.rq_adapter.host import Host
from rq_delayed.rq_adapter.jobs import mute_callbacks
from rq_delayed.worker.process.watchdog import CALLBACK_TIMED_OUT, timeout_message


def fail_by_verdict(host: Host, attempt: Attempt, verdict: Verdict) -> None:
    job = host.job(attempt)
    if verdict.failed_tries >= TRIES_WITH_CALLBACKS:
        mute_callbacks(job)
    match verdict.kind:
        case VerdictKind.STOPPED:
            host.fail(attempt, "Job stopped by user, work-horse terminated.", stopped=True)
        case VerdictKind.KILLED:
            host.fail(attempt, f"Work-horse terminated unexpectedly; {verdict.detail}")
        case VerdictKind.TIMEOUT if verdict.detail.startswith(CALLBACK_TIMED_OUT):
            host.run_callbacks(attempt, None, JobTimeoutException(verdict.detail))
        case VerdictKind.TIMEOUT:
            message = f"{timeout_message(host.timeout(attempt.claim))}, and {verdict.detail}"
            host.run_callbacks(attempt, None, JobTimeoutException(message))
        case VerdictKind.CRASHED:
            rules.forbid_retry(job)
            message = f"The job crashed too often. The last time it ran alone, and {verdict.detail}"
            host.run_callbacks(attempt, None, JobCrashedError(message))
        case VerdictKind.INTERRUPTED:
            rules.forbid_retry(job)
            message = f"The job was interrupted and must not run twice: {verdict.detail}"
            host.run_callbacks(attempt, None, JobInterruptedError(message))
