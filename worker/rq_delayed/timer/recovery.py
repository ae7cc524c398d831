"""Recovers the jobs of workers that have died."""

import logging
from collections.abc import Sequence

from rq_delayed.logs.setup import counted, log_fates
from rq_delayed.store.jobs import promotion
from rq_delayed.store.session import Session

log = logging.getLogger(__name__)


def recover(session: Session, timer: str | None, queues: Sequence[str]) -> promotion.Recovery:
    recovery = promotion.recover(session, timer, queues)
    for worker, jobs in recovery.jobs_by_worker.items():
        log.warning("The lease of worker %r has lapsed, with %s", worker, counted(len(jobs.fates), "job"))
        log_fates(log, worker, jobs.fates)
    return recovery
