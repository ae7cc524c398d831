"""Changes jobs that a person has selected. Each call is brief, and returns how many it changed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from rq_delayed.model import keys
from rq_delayed.model.text import raw
from rq_delayed.store.session import Session

JOBS_PER_CHUNK = 100
_TO_STOP = [["PUBLISH", keys.commands("*"), ""]]  # or a canceled job would run on


@dataclass(frozen=True)
class Chunk:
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


def requeue(session: Session, chunk: Chunk) -> int:
    return _in_steps(session, "jobs.requeue", chunk)


def run_now(session: Session, chunk: Chunk) -> int:
    return _in_steps(session, "jobs.run_now", chunk)


def delete(session: Session, chunk: Chunk) -> int:
    return _in_steps(session, "jobs.remove", chunk, deletes=True)


def cancel(session: Session, chunk: Chunk) -> int:
    """A job that runs is interrupted, but only if it was selected as running."""
    stops = chunk.state == "running"
    return _in_steps(session, "jobs.remove", chunk, stops=stops, needs=_TO_STOP if stops else [])


def stop(session: Session, chunk: Chunk) -> int:
    """Has running jobs stopped. Those jobs are then listed as failed."""
    return _in_steps(session, "jobs.stop", chunk, needs=_TO_STOP)


def _in_steps(session: Session, script: str, chunk: Chunk, **how: object) -> int:
    first = changed = 0
    while first < len(chunk.ids):
        progress = session.ask(Progress, script, **chunk.as_args(first), **how)
        first, changed = first + progress.done, changed + progress.changed
        for job in progress.running:
            if job.worker:
                command = json.dumps({"command": "stop-job", "job_id": job.id})
                session.redis.publish(raw(keys.commands(job.worker)), command)
    return changed
