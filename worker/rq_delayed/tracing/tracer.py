"""Makes the spans, by OpenTelemetry's conventions for messaging. See docs/reference/tracing.md."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from opentelemetry import context, trace
from opentelemetry.trace import SpanKind, StatusCode
from rq import Queue

from rq_delayed.model import keys
from rq_delayed.model.attempts import Attempt
from rq_delayed.model.text import raw, text
from rq_delayed.tracing import carriers
from rq_delayed.tracing.runs import Run

_THIRD_PARTY = "opentelemetry_instrumentation_rq"


class JobTracer:
    def __init__(self, tracer: trace.Tracer) -> None:
        self._tracer = tracer

    current_carrier = staticmethod(carriers.write)

    @property
    def makes_spans(self) -> bool:
        """Where the app has the third-party instrumentation on, we only pass the context along."""
        if _THIRD_PARTY not in sys.modules:
            return True
        wrapper = getattr(Queue._enqueue_job, "_self_wrapper", None)  # wrapt's name
        return not type(wrapper).__module__.startswith(_THIRD_PARTY)

    @contextmanager
    def produce(
        self, operation: str, queue: str, parent: str | None, attributes: Mapping[str, Any]
    ) -> Iterator[trace.Span]:
        """`parent` is a carrier. Without one, the current span is the parent."""
        token = context.attach(carriers.read(parent) if parent else context.get_current())
        try:
            with self._tracer.start_as_current_span(
                f"{operation} {_valid(queue)}",
                kind=SpanKind.PRODUCER,
                attributes={**_messaging(operation, queue), **attributes},
                record_exception=False,  # its message may quote an argument
                set_status_on_exception=False,
            ) as span:
                try:
                    yield span
                except Exception as error:
                    span.set_attribute("error.type", _name_of(type(error)))
                    span.set_status(StatusCode.ERROR)
                    raise
        finally:
            context.detach(token)

    @staticmethod
    def link(span: trace.Span, others: Iterable[bytes]) -> None:
        for carrier in others:
            for link in carriers.links_to(carriers.read(carrier)):
                span.add_link(link.context)

    def enter(self, attempt: Attempt) -> None:
        """Starts the attempt's span unless it has one, and makes it current.

        Nothing undoes that: each part of an attempt runs in its own copy of the context variables.
        """
        if attempt.span:
            context.attach(attempt.span.context)
            return
        claim = attempt.claim
        parent = carriers.of_job(claim.fields)
        if not self.makes_spans:
            context.attach(parent)
            return
        attributes = {**_messaging("process", claim.queue), "messaging.message.id": _valid(claim.job_id)}
        if batch := claim.fields.get(keys.BATCH_FIELD) or claim.fields.get(keys.CALLBACK_FIELD):
            attributes["rq.batch.id"] = _valid(text(batch.partition(b" ")[2]))
        links = carriers.links_to(parent)
        span = self._tracer.start_span(
            f"process {_valid(claim.queue)}", parent, SpanKind.CONSUMER, attributes, links
        )
        attempt.span = Run(span, trace.set_span_in_context(span, parent))
        context.attach(attempt.span.context)
        if not links:  # it starts a trace. If the job runs again, this is stored, for that run to join
            created_at = claim.fields.get(b"created_at", b"")
            claim.fields[keys.TRACE_FIELD] = b"%s %s" % (created_at, raw(carriers.write()))


def _messaging(operation: str, queue: str) -> dict[str, str]:
    return {
        "messaging.system": "rq",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": _valid(queue),
    }


def _name_of(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}".removeprefix("builtins.")


def _valid(name: str) -> str:
    """An exporter drops its whole batch for one string that is no UTF-8."""
    return name.encode(errors="backslashreplace").decode()
