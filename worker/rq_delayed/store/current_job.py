"""Backs `rq.get_current_job()` with a context variable, and builds the job only if it is asked for."""

from collections.abc import Callable
from contextvars import ContextVar, Token

from rq.job import Job

from rq_delayed.store import compat

Source = Callable[[], Job]

_sources: ContextVar[tuple[Source, ...]] = ContextVar("current_job", default=())


def set_current_job(source: Source) -> Token[tuple[Source, ...]]:
    return _sources.set((*_sources.get(), source))


class _Holder:
    """Answers to what RQ 3 calls on its context variable, and RQ 2 on its thread-local stack."""

    def get(self) -> Job | None:
        sources = _sources.get()
        return sources[-1]() if sources else None

    def set(self, job: Job) -> Token[tuple[Source, ...]]:
        return set_current_job(lambda: job)

    def reset(self, token: Token[tuple[Source, ...]]) -> None:
        _sources.reset(token)

    def pop(self) -> Job | None:
        job = self.get()
        _sources.set(_sources.get()[:-1])
        return job

    top = property(get)
    push = set


def install() -> None:
    compat.replace_current_job_holder(_Holder())
