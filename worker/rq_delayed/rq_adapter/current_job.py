"""Backs `rq.get_current_job()` with the current attempt, and builds the job only if it is asked for."""

from collections.abc import Callable
from contextvars import ContextVar, Token

from rq.job import Job

from rq_delayed.model.attempts import Attempt, current_attempt

# The jobs that are inside RQ's `Job.perform`. A job can run another there, on a synchronous queue.
_performing: ContextVar[tuple[Job, ...]] = ContextVar("performing", default=())


class Holder:
    """Answers to what RQ 3 calls on its context variable, and RQ 2 on its thread-local stack."""

    def __init__(self, job_of: Callable[[Attempt], Job]) -> None:
        self._job_of = job_of

    def get(self) -> Job | None:
        if jobs := _performing.get():
            return jobs[-1]
        attempt = current_attempt.get()
        return self._job_of(attempt) if attempt else None

    def set(self, job: Job) -> Token[tuple[Job, ...]]:
        return _performing.set((*_performing.get(), job))

    def reset(self, token: Token[tuple[Job, ...]]) -> None:
        _performing.reset(token)

    def pop(self) -> Job | None:
        job = self.get()
        _performing.set(_performing.get()[:-1])
        return job

    top = property(get)
    push = set


def is_nested(attempt: Attempt) -> bool:
    """Whether this is another job's code, which the attempt's own job runs on a synchronous queue."""
    jobs = _performing.get()
    return bool(jobs) and jobs[-1].id != attempt.claim.job_id
