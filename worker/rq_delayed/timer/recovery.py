"""Recovers the jobs of workers that have died."""

import logging
from collections.abc import Sequence
from dataclasses import astuple

from rq_delayed.logs.setup import log_fates
from rq_delayed.model.words import counted
from rq_delayed.store.leases import recovery
from rq_delayed.store.session import Session

log = logging.getLogger(__name__)


def recover(session: Session, timer: str | None, queues: Sequence[str]) -> recovery.Recovery:
    step = recovery.recover(session, timer, queues)
    for jobs in step.closed:
        log.warning(
            "The lease of worker %r has lapsed, with %s", jobs.worker, counted(len(jobs.fates), "job")
        )
        log_fates(log, jobs.worker, map(astuple, jobs.fates))
    return step
