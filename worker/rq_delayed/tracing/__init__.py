"""OpenTelemetry's spans for enqueueing and running jobs. None of it is imported until the app has an SDK."""

import logging
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rq_delayed.tracing.tracer import JobTracer

log = logging.getLogger(__name__)

_DISABLED = "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"
_OUR_NAMES = {"*", "rq-delayed", "rq_delayed"}

_known: "tuple[object, JobTracer | None]" = (None, None)  # the provider last seen, and what came of it


def active_tracer() -> "JobTracer | None":
    """It looks each time, as an app may set up its SDK after it has made its queues."""
    global _known
    if not (get_provider := getattr(sys.modules.get("opentelemetry.trace"), "get_tracer_provider", None)):
        return None
    if (provider := get_provider()) is not _known[0]:
        _known = provider, _tracer_of(provider)
    return _known[1]


def _tracer_of(provider: object) -> "JobTracer | None":
    from opentelemetry import trace

    is_disabled = _OUR_NAMES.intersection(map(str.strip, os.environ.get(_DISABLED, "").split(",")))
    if is_disabled or isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
        return None
    try:
        from rq_delayed.tracing.tracer import JobTracer
    except ValueError as error:  # OTEL_PROPAGATORS names one that is not installed
        log.error("Jobs are not traced, because OpenTelemetry can't be loaded: %s", error)
        return None
    tracer = trace.get_tracer("rq_delayed")
    return None if isinstance(tracer, trace.NoOpTracer) else JobTracer(tracer)  # under OTEL_SDK_DISABLED
