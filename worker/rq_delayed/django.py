"""The queue class for django-rq: `RQ = {"QUEUE_CLASS": "rq_delayed.django.Queue"}`."""

import threading
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, TypeVar

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import got_request_exception, request_finished, request_started
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django_rq.queues import DjangoRQ, get_queue
from rq.job import Job
from rq.utils import parse_timeout

from rq_delayed.api.transactions.django import DjangoTransaction
from rq_delayed.api.transactions.steps import Step, Transaction, take_step
from rq_delayed.client import DelayedQueue

__all__ = ["Queue"]

Q = TypeVar("Q", bound=DelayedQueue)

# Its `steps` wait for its end. Under ASGI too, a request's synchronous code has one thread.
_request = threading.local()
_STEPS = "rq_delayed.steps"


class Queue(DelayedQueue, DjangoRQ):
    """A `DelayedQueue` that follows django-rq's settings, and its commit mode in every method.

    To use it, put `RQ = {"QUEUE_CLASS": "rq_delayed.django.Queue"}` in your settings.
    """

    _holds_pipelines = False  # RQ's own code passes them, as for a retry

    def __init__(self, name: str = "default", *args: Any, **options: Any) -> None:
        super().__init__(name, *args, **options)
        if options.get("default_timeout") is None and len(args) < 2:
            self._default_timeout = (
                parse_timeout(self._settings.get("DEFAULT_TIMEOUT")) or self.DEFAULT_TIMEOUT
            )
        # Before version 4, django-rq has only `autocommit`.
        own = vars(self)
        mode = own.get("_commit_mode") or getattr(settings, "RQ", {}).get("COMMIT_MODE")
        mode = mode or ("auto" if own["_autocommit"] else "request_finished")
        if mode != "auto":
            self._transactions = _CommitMode(waits_for_request=mode == "request_finished")
        self._commit_mode, self._autocommit = "auto", True  # or django-rq would hold `enqueue` a second time

    def after_commit(self, session: Any = None, *, using: str | None = None) -> Self:
        """Works like `DelayedQueue.after_commit`.

        If django-rq's commit mode makes the queue wait for the end of the request, it still does, so that
        calls don't overtake each other.
        """
        if self._transactions and session is None and using in (None, DEFAULT_DB_ALIAS):
            return self._with(_holds_pipelines=True)
        return super().after_commit(session, using=using)

    def create_job(self, *args: Any, **options: Any) -> Job:
        if options.get("result_ttl") is None and len(args) < 5:
            shared = getattr(settings, "RQ", {}).get("DEFAULT_RESULT_TTL")
            options["result_ttl"] = self._settings.get("DEFAULT_RESULT_TTL", shared)
        return super().create_job(*args, **options)

    def original_enqueue_call(self, *args: Any, **options: Any) -> Job:
        """django-rq's own raises a KeyError for a queue that is not in its settings."""
        job: Job = super(DjangoRQ, self).enqueue_call(*args, **options)
        return job

    @property
    def _settings(self) -> Any:
        return settings.RQ_QUEUES.get(self.name, {})

    def _sibling(self, queue: Self | str) -> Self:
        other = super()._sibling(queue)
        if isinstance(queue, str) and queue != self.name and queue in settings.RQ_QUEUES:
            own = get_queue(queue, connection=self.connection)
            other._default_timeout, other.serializer = own._default_timeout, own.serializer
        return other


@cache
def for_django_rq(cls: type[Q]) -> type[Q]:
    """The class that stands in for a `DelayedQueue` which django-rq makes, so that its settings hold."""
    if issubclass(cls, Queue):
        return cls
    if DjangoRQ in cls.__mro__[: cls.__mro__.index(DelayedQueue)]:
        raise ImproperlyConfigured(f"derive {cls.__name__} from rq_delayed.django.Queue, not from DjangoRQ")
    return Queue if cls is DelayedQueue else type(cls.__name__, (cls, Queue), {"__module__": cls.__module__})


@dataclass(frozen=True)
class _CommitMode:
    waits_for_request: bool

    def open_transaction(self) -> Transaction | None:
        """Outside a request, as in a command or a job, no request's end would come to store the jobs."""
        if self.waits_for_request and (steps := getattr(_request, "steps", None)) is not None:
            return _Request(steps)
        return DjangoTransaction(connections[DEFAULT_DB_ALIAS]) if connection.in_atomic_block else None


@dataclass(frozen=True, eq=False)
class _Request:
    steps: list[Step]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Request) and other.steps is self.steps

    def hold(self, step: Step) -> None:
        if connection.in_atomic_block:
            connection.on_commit(lambda: self.steps.append(step))
        else:
            self.steps.append(step)


def _start_request(environ: Any = None, scope: Any = None, **_: object) -> None:
    _request.steps = (environ or scope or {}).setdefault(_STEPS, [])


def _fail_request(request: Any = None, **_: object) -> None:
    """Under ASGI this comes on another thread."""
    (getattr(request, "scope", None) or getattr(request, "environ", {})).get(_STEPS, []).clear()


def _finish_request(**_: object) -> None:
    steps, _request.steps = iter(getattr(_request, "steps", None) or ()), None
    for step in steps:
        take_step(step, lambda: steps)


request_started.connect(_start_request)
got_request_exception.connect(_fail_request)
request_finished.connect(_finish_request)
