"""An RQ queue that makes a span around each call that stores jobs, and gives those jobs its context."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from redis import RedisError
from rq.job import Job

from rq_delayed.model import keys
from rq_delayed.model.calls import name_of
from rq_delayed.model.text import raw
from rq_delayed.rq_adapter.committing_queue import CommittingQueue
from rq_delayed.rq_adapter.labels import add_label, label_of
from rq_delayed.tracing import active_tracer

if TYPE_CHECKING:
    from rq_delayed.tracing.tracer import JobTracer

Method = TypeVar("Method", bound=Callable[..., Any])

MOST_LINKS = 32
_FIELD = keys.TRACE_FIELD.decode()


class _Sending(NamedTuple):
    carrier: str
    jobs: list[Job]


# These methods call one another, and only the outermost has a span.
_sending: ContextVar[_Sending | None] = ContextVar("sending", default=None)


def _sends(method: Method) -> Method:
    """Not by `functools.wraps`, whose mark would make `is_stock` take it for a patch of the app's."""
    name = method.__name__

    def send(self: "TracedQueue", *args: Any, **kwargs: Any) -> Any:
        store = getattr(super(TracedQueue, self), name)
        tracer = active_tracer()
        if not tracer or _sending.get() or not (self.is_async and tracer.makes_spans):
            return store(*args, **kwargs)
        given = args[0] if args else kwargs.get("job")
        return self._in_span(
            tracer, given if isinstance(given, Job) else None, lambda: store(*args, **kwargs)
        )

    send.__name__, send.__doc__ = name, method.__doc__
    vars(send)["__signature__"] = inspect.signature(method)
    return cast(Method, send)


class TracedQueue(CommittingQueue):
    _trace: str | None = None  # the context of the batch that it adds to, in place of the current one

    if not TYPE_CHECKING:  # their signatures stay as they are
        enqueue_job = _sends(CommittingQueue.enqueue_job)
        enqueue_many = _sends(CommittingQueue.enqueue_many)
        schedule_job = _sends(CommittingQueue.schedule_job)
        _debounce = _sends(CommittingQueue._debounce)
        _enqueue_gathered = _sends(CommittingQueue._enqueue_gathered)
        _enqueue_some = _sends(CommittingQueue._enqueue_some)
        _schedule_many = _sends(CommittingQueue._schedule_many)

    def create_job(self, *args: Any, **kwargs: Any) -> Job:
        """The job keeps the context that it is made in, as it may be stored later, or by a script."""
        job = super().create_job(*args, **kwargs)
        if sending := _sending.get():
            _join(sending, job)
        elif (tracer := active_tracer()) and (carrier := self._trace or tracer.current_carrier()):
            add_label(job, _FIELD, carrier)
        return job

    def _trace_batch(self, batch_id: str) -> str | None:
        """The context of a span that is the parent of its members and callbacks, also outside any trace."""
        if not ((tracer := active_tracer()) and tracer.makes_spans):
            return None
        with tracer.produce("create", self.name, None, {"rq.batch.id": batch_id}):
            return tracer.current_carrier()

    def _in_span(self, tracer: "JobTracer", job: Job | None, store: Callable[[], object]) -> object:
        parent = self._trace or (label_of(job, _FIELD) if job else None)
        with tracer.produce("send", self.name, parent, self._server()) as span:
            sending = _Sending(tracer.current_carrier(), [])
            if job:
                _join(sending, job)
            token = _sending.set(sending)
            try:
                stored = store()
            finally:
                _sending.reset(token)
                if span.is_recording():
                    span.set_attributes(_describe(sending.jobs))
            if span.is_recording():
                tracer.link(span, self._carriers_of_parents(sending.jobs))
            return stored

    def _server(self) -> dict[str, Any]:
        options = getattr(getattr(self.connection, "connection_pool", None), "connection_kwargs", {})
        known = {
            "server.address": options.get("host") or options.get("path"),
            "server.port": options.get("port"),
        }
        return {name: value for name, value in known.items() if value}

    def _carriers_of_parents(self, jobs: list[Job]) -> list[bytes]:
        """The jobs are stored by now, so no error of this read may reach the caller."""
        if not (ids := list(dict.fromkeys(each for job in jobs for each in job._dependency_ids))):
            return []
        try:
            reads = self.connection.pipeline(transaction=False)
            for job_id in ids[:MOST_LINKS]:
                reads.hmget(self.job_class.key_for(job_id), ["created_at", _FIELD])
            stamped = [(_as_bytes(stamp), _as_bytes(value)) for stamp, value in reads.execute()]
        except RedisError:
            return []
        return [value.partition(b" ")[2] for stamp, value in stamped if value and value.startswith(stamp)]


def _join(sending: _Sending, job: Job) -> None:
    sending.jobs.append(job)
    if sending.carrier:
        add_label(job, _FIELD, sending.carrier)


def _describe(jobs: list[Job]) -> dict[str, Any]:
    if len(jobs) != 1:
        return {"messaging.batch.message_count": len(jobs)}
    [job] = jobs
    function = name_of(job._func_name, job._instance) if isinstance(job._func_name, str) else None
    known = {"messaging.message.id": job._id, "code.function.name": function}
    return {name: value for name, value in known.items() if value}


def _as_bytes(reply: bytes | str | None) -> bytes:
    return raw(reply) if isinstance(reply, str) else reply or b""
