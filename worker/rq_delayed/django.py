"""The queue class for django-rq: `RQ = {"QUEUE_CLASS": "rq_delayed.django.Queue"}`."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self, TypeVar

from asgiref.local import Local
from django.conf import settings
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

_request = Local()  # its `steps` wait for its end


class Queue(DelayedQueue, DjangoRQ):
    """A `DelayedQueue` that follows django-rq's settings, and its commit mode in every method."""

    _holds_pipelines = False  # RQ's own code passes them, as for a retry

    def __init__(self, name: str = "default", *args: Any, **options: Any) -> None:
        super().__init__(name, *args, **options)
        if options.get("default_timeout") is None and len(args) < 2:
            self._default_timeout = (
                parse_timeout(self._settings.get("DEFAULT_TIMEOUT")) or self.DEFAULT_TIMEOUT
            )
        # Before version 4, django-rq has only `autocommit`.
        own = vars(self)
        mode = own.get("_commit_mode") or ("auto" if own["_autocommit"] else "request_finished")
        if mode != "auto":
            self._transactions = _CommitMode(waits_for_request=mode == "request_finished")
        self._commit_mode, self._autocommit = "auto", True  # or django-rq would hold `enqueue` a second time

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
    if issubclass(cls, DjangoRQ):
        return cls
    return Queue if cls is DelayedQueue else type(cls.__name__, (cls, Queue), {"__module__": cls.__module__})


@dataclass(frozen=True)
class _CommitMode:
    waits_for_request: bool

    def open_transaction(self) -> Transaction | None:
        """Outside a request, as in a command or a job, no request's end would come to store the jobs."""
        if self.waits_for_request and (steps := getattr(_request, "steps", None)) is not None:
            return _Request(steps)
        return DjangoTransaction(connections[DEFAULT_DB_ALIAS]) if connection.in_atomic_block else None


@dataclass(frozen=True)
class _Request:
    steps: list[Step]

    def hold(self, step: Step) -> None:
        if connection.in_atomic_block:
            connection.on_commit(lambda: self.steps.append(step))
        else:
            self.steps.append(step)


def _start_request(**_: object) -> None:
    _request.steps = []


def _fail_request(**_: object) -> None:
    if steps := getattr(_request, "steps", None):
        steps.clear()


def _finish_request(**_: object) -> None:
    steps, _request.steps = iter(getattr(_request, "steps", None) or ()), None
    for step in steps:
        take_step(step, lambda: steps)


request_started.connect(_start_request)
got_request_exception.connect(_fail_request)
request_finished.connect(_finish_request)
