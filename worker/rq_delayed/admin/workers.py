"""The workers on a Redis, ours and stock RQ's."""

from collections.abc import Sequence

from rq_delayed.admin.inspection import Inspector, JobRow
from rq_delayed.model import keys
from rq_delayed.model.text import text
from rq_delayed.store.health.roster import WorkerRow, read_workers

__all__ = ["WorkerRow", "jobs_of", "list_workers"]


def list_workers(inspector: Inspector) -> list[WorkerRow]:
    return read_workers(inspector.redis, inspector.now)


def jobs_of(inspector: Inspector, workers: Sequence[WorkerRow], most: int) -> list[JobRow]:
    """Some of those that these workers run, the longest-running first."""
    busy = [worker for worker in workers if worker.running][:most]
    reads = inspector.redis.pipeline(transaction=False)
    for worker in busy:
        reads.hrandfield(keys.held(worker.lease), 200, withvalues=True)
    by_queue: dict[str, list[str]] = {}
    for worker, held in zip(busy, reads.execute(), strict=True):
        flat = [part for entry in held or () for part in (entry if isinstance(entry, list) else [entry])]
        # An execution's name ends in digits that grow with each claim.
        for execution, queue in sorted(zip(flat[::2], flat[1::2], strict=True), key=lambda e: e[0][-16:])[
            :most
        ]:
            by_queue.setdefault(text(queue), []).append(text(execution).rpartition(":")[0])
        if not worker.lease and (found := inspector.locate(worker.current_job)):
            by_queue.setdefault(found[0], []).append(worker.current_job)
    rows = [row for queue, ids in by_queue.items() for row in inspector.rows("running", queue, ids)]
    return sorted(rows, key=lambda row: -(row.running_seconds or 0))[:most]
