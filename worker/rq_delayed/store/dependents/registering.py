"""For a job with many parents: see registration.lua."""

from dataclasses import dataclass

from redis import Redis
from rq.job import Job, JobStatus

from rq_delayed.model import keys
from rq_delayed.store.jobs.large_values import STAGED_SECONDS
from rq_delayed.store.jobs.receipts import new_receipt
from rq_delayed.store.replies import read_reply
from rq_delayed.store.scripts import run_script

# Up to so many are watched, as by RQ, which takes fewer round trips.
MOST_WATCHED = 10
IDS_PER_COMMAND = 2000


@dataclass(frozen=True)
class _Step:
    has_more: bool
    status: str


def stage_parents(redis: Redis, job: Job) -> str:
    """Returns the key of a set of them, which expires unless it is renamed into place."""
    copy, ids = keys.staged("parents", new_receipt()), job._dependency_ids
    writes = redis.pipeline(transaction=False)
    for first in range(0, len(ids), IDS_PER_COMMAND):
        writes.sadd(copy, *ids[first : first + IDS_PER_COMMAND])
        writes.expire(copy, STAGED_SECONDS)
    writes.execute()
    return copy


def register(redis: Redis, job: Job) -> None:
    """Gives the job the status that it then has."""
    while (step := read_reply(_Step, run_script(redis, "dependents.register", {"id": job.id}))).has_more:
        pass
    job._status = JobStatus(step.status) if step.status else job._status
