"""Log lines about one job."""

import logging

from rq_delayed.logs import printable
from rq_delayed.store.claims import Claim

log = logging.getLogger("rq_delayed.job")


def log_job(level: int, claim: Claim, event: str, *, error: BaseException | None = None) -> None:
    fields = {"job_id": claim.job_id, "queue": claim.queue}
    log.log(
        level, "Job %s on %s %s", printable(claim.job_id), claim.queue, event, exc_info=error, extra=fields
    )
