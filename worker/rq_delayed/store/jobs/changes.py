"""Changes jobs that a person has selected. Each call is brief, and returns how many it changed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from rq_delayed.model import keys
from rq_delayed.model.text import raw, text
from rq_delayed.store.jobs.rows import read_rows
from rq_delayed.store.session import Session

JOBS_PER_BATCH = 100


@dataclass(frozen=True)
class Batch:
    state: str
    queue: str
    ids: Sequence[str]
    marks: Sequence[str] | None = None  # with these, a job that has changed since is left alone

    def as_args(self, first: int = 0) -> dict[str, object]:
        marks = {"marks": self.marks[first:]} if self.marks else {}
        return {"state": self.state, "queue": self.queue, "ids": self.ids[first:], **marks}


def requeue(session: Session, batch: Batch) -> int:
    return _in_steps(session, "requeue", batch)


def run_now(session: Session, batch: Batch) -> int:
    return int(session.run("run_now", **batch.as_args()))


def delete(session: Session, batch: Batch) -> int:
    return _in_steps(session, "remove", batch, deletes=True)


def cancel(session: Session, batch: Batch) -> int:
    """A job that runs is interrupted, but only if it was selected as running."""
    stops = batch.state == "running"
    needs = [["PUBLISH", keys.commands("*"), ""]] if stops else []  # or a canceled job would run on
    return _in_steps(session, "remove", batch, stops=stops, needs=needs)


def stop(session: Session, batch: Batch) -> int:
    """Asks the workers of running jobs to stop them. Those jobs are then listed as failed."""
    rows = read_rows(session.redis, batch.state, batch.queue, batch.ids)
    return sum(
        _send_stop(session, row.id, row.worker)
        for place, row in enumerate(rows)
        if not batch.marks or batch.marks[place] == text(row.mark)
    )


def _in_steps(session: Session, script: str, batch: Batch, **how: object) -> int:
    first = changed = 0
    while first < len(batch.ids):
        done, more, *running = session.run(script, **batch.as_args(first), **how)
        first, changed = first + done, changed + more
        for job_id, worker in running:
            _send_stop(session, text(job_id), worker)
    return changed


def _send_stop(session: Session, job_id: str, worker: bytes) -> bool:
    """Returns whether there was a worker to tell."""
    if worker:
        command = json.dumps({"command": "stop-job", "job_id": job_id})
        session.redis.publish(raw(keys.commands(text(worker))), command)
    return bool(worker)
