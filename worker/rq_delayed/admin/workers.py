"""The workers on a Redis, ours and stock RQ's."""

from collections.abc import Sequence

from rq_delayed.admin.inspection import Inspector, JobRow
from rq_delayed.model import keys
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.model.text import raw, text
from rq_delayed.store.errors import replies_of
from rq_delayed.store.health.roster import WorkerRow, read_workers
from rq_delayed.store.jobs.rows import Entry

__all__ = ["WorkerRow", "jobs_of", "list_workers"]


def list_workers(inspector: Inspector) -> list[WorkerRow]:
    return read_workers(inspector.redis, inspector.now)


def jobs_of(inspector: Inspector, workers: Sequence[WorkerRow], most: int) -> list[JobRow]:
    """Of all that these workers run, those that have run longest."""
    ids = _earliest_of_each(inspector, [worker for worker in workers if worker.running], most)
    reads = inspector.redis.pipeline(transaction=False)
    for job_id in ids:
        reads.hmget(raw(keys.job(job_id)), "started_at", "origin")
    started = sorted(
        (reply[0], Entry(text(reply[1]), job_id))  # RQ's times sort as text
        for job_id, reply in zip(ids, replies_of(reads), strict=True)
        if isinstance(reply, list) and all(reply)
    )
    return inspector.show("running", inspector.read("running", [entry for _, entry in started[:most]]))


def _earliest_of_each(inspector: Inspector, workers: Sequence[WorkerRow], most: int) -> list[str]:
    reads = inspector.redis.pipeline(transaction=False)
    for worker in workers:
        if worker.lease:
            reads.hkeys(keys.held(worker.lease))
        else:
            reads.smembers(raw(f"{KEY_PREFIX}worker:{worker.name}:executions"))
    # A stock worker of an older RQ has this field in place of that set.
    ids = [worker.current_job for worker in workers if worker.current_job and not worker.lease]
    for executions in replies_of(reads):
        if not isinstance(executions, Exception):
            # Ours end in digits that grow with each claim.
            earliest = sorted(executions, key=lambda name: name[-16:])[:most]
            ids += [text(name).rpartition(":")[0] for name in earliest]
    return list(dict.fromkeys(ids))
