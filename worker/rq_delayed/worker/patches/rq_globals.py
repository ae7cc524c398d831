"""The two things that RQ keeps for the whole process, and that must follow our attempts instead."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import rq.job
from rq.registry import BaseRegistry

from rq_delayed.rq_adapter import current_job
from rq_delayed.rq_adapter.host import Host
from rq_delayed.rq_adapter.versions import CURRENT_JOB_HOLDER
from rq_delayed.worker.patches.horse_exit import catch_horse_exits


def install(host: Host) -> None:
    # A registry's cleanup runs failure callbacks, on any thread. RQ's time limit needs the main one.
    BaseRegistry.death_penalty_class = host.death_penalty_class  # type: ignore[assignment]
    setattr(rq.job, CURRENT_JOB_HOLDER, current_job.Holder(host.job))
    if host.methods.has_own_horse:
        catch_horse_exits()


@contextmanager
def installed(host: Host) -> Iterator[None]:
    """For a test, whose process goes on without us."""
    death_penalty_class, holder = BaseRegistry.death_penalty_class, getattr(rq.job, CURRENT_JOB_HOLDER)
    real_exit = os._exit
    install(host)
    try:
        yield
    finally:
        BaseRegistry.death_penalty_class = death_penalty_class
        setattr(rq.job, CURRENT_JOB_HOLDER, holder)
        os._exit = real_exit
