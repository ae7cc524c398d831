"""Fails a job that did not end by itself, in the way that RQ's callbacks and handlers expect."""

from rq.timeouts import JobTimeoutException

from rq_delayed.errors import JobCrashedError, JobInterruptedError
from rq_delayed.model.attempts import Attempt
from rq_delayed.model.claims import TRIES_WITH_CALLBACKS, Termination, TerminationKind
from rq_delayed.rq_adapter import rules
from rq_delayed.rq_adapter.host import Host
from rq_delayed.rq_adapter.jobs import mute_callbacks
from rq_delayed.worker.process.watchdog import CALLBACK_TIMED_OUT, timeout_message

_KILLS = (TerminationKind.KILLED, TerminationKind.CRASHED, TerminationKind.TIMEOUT)


def fail_terminated(host: Host, attempt: Attempt, termination: Termination) -> None:
    job = host.job(attempt)
    if termination.failed_tries >= TRIES_WITH_CALLBACKS:
        mute_callbacks(job)
    elif termination.kind in _KILLS and not termination.detail.startswith(CALLBACK_TIMED_OUT):
        host.tell_of_killed_horse(attempt)
    match termination.kind:
        case TerminationKind.STOPPED:
            host.fail(attempt, "Job stopped by user, work-horse terminated.", stopped=True)
        case TerminationKind.KILLED:
            host.fail(attempt, f"Work-horse terminated unexpectedly; {termination.detail}")
        case TerminationKind.TIMEOUT if termination.detail.startswith(CALLBACK_TIMED_OUT):
            host.run_callbacks(attempt, None, JobTimeoutException(termination.detail))
        case TerminationKind.TIMEOUT:
            message = f"{timeout_message(host.timeout(attempt.claim))}, and {termination.detail}"
            host.run_callbacks(attempt, None, JobTimeoutException(message))
        case TerminationKind.CRASHED:
            rules.forbid_retry(job)
            message = f"The job crashed too often. The last time it ran alone, and {termination.detail}"
            host.run_callbacks(attempt, None, JobCrashedError(message))
        case TerminationKind.INTERRUPTED:
            rules.forbid_retry(job)
            message = f"The job was interrupted and must not run twice: {termination.detail}"
            host.run_callbacks(attempt, None, JobInterruptedError(message))
