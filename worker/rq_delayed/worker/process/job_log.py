"""Log lines about one job."""

import logging
from collections.abc import Sequence

from rq_delayed.logs.setup import printable
from rq_delayed.model import keys
from rq_delayed.model.attempts import Attempt, State
from rq_delayed.model.calls import function_of, with_class
from rq_delayed.model.claims import Claim
from rq_delayed.model.masking import mask_description, mask_text
from rq_delayed.model.outcomes import Kind

log = logging.getLogger("rq_delayed.job")

_HAND_BACKS = {
    State.INTERRUPTED: (logging.WARNING, "was interrupted, and goes back to its queue"),
    State.HANDED_BACK: (logging.INFO, "stopped at a checkpoint, and is back on its queue"),
}


def log_job(level: int, claim: Claim, event: str, *, error: BaseException | None = None) -> None:
    fields = {"job_id": claim.job_id, "queue": claim.queue}
    names = printable(claim.job_id), printable(claim.queue)
    log.log(level, "Job %s on %s %s", *names, event, exc_info=error, extra=fields)


def log_start(claim: Claim, *, with_description: bool) -> None:
    if log.isEnabledFor(logging.INFO):
        event = f"started{describe_resumption(claim)}"
        if with_description:
            call = with_class(claim.description, function_of(claim))
            event += f": {printable(mask_description(call, None, hides_arguments=False))}"
        log_job(logging.INFO, claim, event)


def describe_resumption(claim: Claim) -> str:
    if keys.STAMP_FIELD not in claim.fields:
        return ""
    count = _hand_backs(claim)
    where = " from a checkpoint" if keys.CHECKPOINT_FIELD in claim.fields else ""
    return where + (f" after hand-back {count}" if count else "")


def _hand_backs(claim: Claim) -> int:
    count = claim.fields.get(keys.HAND_BACKS_FIELD, b"")
    return int(count) if count.isdigit() else 0


def log_end(attempt: Attempt) -> None:
    claim, outcome = attempt.claim, attempt.outcome
    if attempt.state is State.RECORDED:
        if outcome and outcome.kind is Kind.MISSING_CODE:
            cause = printable(mask_text(outcome.error or "").strip()[:1000])
            log_job(
                logging.WARNING, claim, f"can't be imported here, and waits for a worker that can: {cause}"
            )
        elif outcome and outcome.kind is Kind.SNOOZED:
            held = f", and holds its {outcome.hold}" if outcome.hold else ""
            log_job(logging.INFO, claim, f"snoozes for {outcome.delay:g} s{held}")
        elif outcome and log.isEnabledFor(logging.INFO):
            log_job(logging.INFO, claim, f"ended as {outcome.status} after {claim.elapsed:.3f} s")
    elif attempt.state in _HAND_BACKS:
        level, how = _HAND_BACKS[attempt.state]
        log_job(level, claim, f"{how} (hand-back {_hand_backs(claim) + 1})")
    elif attempt.state is State.SUPERSEDED:  # as when a job books its next run under its own id
        log_job(logging.INFO, claim, "has ended, and was enqueued anew while it ran: the new job stands")
    elif attempt.state is State.DISOWNED:
        log_job(
            logging.WARNING, claim, "was canceled, deleted or given to another worker: its outcome is dropped"
        )


def log_unkept(ids: Sequence[str]) -> None:
    if ids:
        log.warning(
            "Redis is full, and had no room for the results of these jobs: %s", printable(", ".join(ids))
        )
