"""Changes jobs that a person has selected. Each call is brief, and returns how many it changed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from rq_delayed.model import keys
from rq_delayed.model.text import raw
from rq_delayed.store.session import Session

JOBS_PER_BATCH = 100
_TO_STOP = [["PUBLISH", keys.commands("*"), ""]]  # or a canceled job would run on


@dataclass(frozen=True)
class Batch:
    state: str
    queue: str
    ids: Sequence[str]
    marks: Sequence[str] | None = None  # with these, a job that has changed since is left alone

    def as_args(self, first: int = 0) -> dict[str, object]:
        marks = {"marks": self.marks[first:]} if self.marks else {}
        return {"state": self.state, "queue": self.queue, "ids": self.ids[first:], **marks}


@dataclass(frozen=True)
class _Running:
    id: str
    worker: str


@dataclass(frozen=True)
class Progress:
    done: int  # of the ids that were sent
    changed: int
    running: list[_Running]  # the jobs whose workers must be told


def requeue(session: Session, batch: Batch) -> int:
    return _in_steps(session, "jobs.requeue", batch)


def run_now(session: Session, batch: Batch) -> int:
    return _in_steps(session, "jobs.run_now", batch)


def delete(session: Session, batch: Batch) -> int:
    return _in_steps(session, "jobs.remove", batch, deletes=True)


def cancel(session: Session, batch: Batch) -> int:
    """A job that runs is interrupted, but only if it was selected as running."""
    stops = batch.state == "running"
    return _in_steps(session, "jobs.remove", batch, stops=stops, needs=_TO_STOP if stops else [])


def stop(session: Session, batch: Batch) -> int:
    """Has running jobs stopped. Those jobs are then listed as failed."""
    return _in_steps(session, "jobs.stop", batch, needs=_TO_STOP)


def _in_steps(session: Session, script: str, batch: Batch, **how: object) -> int:
    first = changed = 0
    while first < len(batch.ids):
        progress = session.ask(Progress, script, **batch.as_args(first), **how)
        first, changed = first + progress.done, changed + progress.changed
        for job in progress.running:
            if job.worker:
                command = json.dumps({"command": "stop-job", "job_id": job.id})
                session.redis.publish(raw(keys.commands(job.worker)), command)
    return changed
