"""A trace's context as the text that is stored with a job: the headers of the app's propagators, in JSON."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from opentelemetry import propagate, trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from rq_delayed.model import keys

# opentelemetry-instrumentation-rq keeps it in `meta`. This finds it in a pickle or JSON, with neither loaded.
_IN_META = re.compile(rb"traceparent.{1,8}?(00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2})", re.DOTALL)


def write(context: Context | None = None) -> str:
    """Empty if there is nothing to pass on."""
    headers: dict[str, str] = {}
    propagate.inject(headers, context)
    return json.dumps(headers, separators=(",", ":")) if headers else ""


def read(carrier: str | bytes) -> Context:
    """It owes nothing to the current context. A damaged one is empty: no job fails for its trace."""
    with suppress(Exception):
        return propagate.extract(json.loads(carrier), Context())
    return Context()


def of_job(fields: Mapping[bytes, bytes]) -> Context:
    if stored := fields.get(keys.TRACE_FIELD):
        return read(stored.partition(b" ")[2])
    if found := _IN_META.search(fields.get(b"meta", b"")):
        return TraceContextTextMapPropagator().extract({"traceparent": found[1].decode()}, Context())
    return Context()


def links_to(context: Context) -> list[trace.Link]:
    span = trace.get_current_span(context).get_span_context()
    return [trace.Link(span)] if span.is_valid else []
