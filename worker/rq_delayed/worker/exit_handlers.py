"""What Python does at its exit, for forked processes, which leave by `os._exit`."""

import atexit
import logging
import sys
from contextlib import suppress

log = logging.getLogger(__name__)

# OpenTelemetry's modules, and how each gives its provider.
_TELEMETRY = {
    "opentelemetry.trace": "get_tracer_provider",
    "opentelemetry.metrics": "get_meter_provider",
    "opentelemetry._logs": "get_logger_provider",
}


def run_exit_handlers() -> None:
    """Those that this process has registered itself."""
    atexit._run_exitfuncs()
    flush_buffers()


def flush_buffers() -> None:
    """These libraries registered their exit handlers before the fork, but buffer in each process."""
    flushes = [getattr(sys.modules.get("sentry_sdk"), "flush", None)]
    for module, getter in _TELEMETRY.items():
        if get_provider := getattr(sys.modules.get(module), getter, None):
            flushes.append(getattr(get_provider(), "force_flush", None))
    for flush in filter(None, flushes):
        try:
            flush()
        except Exception:
            log.exception("Could not flush what was buffered")
    logging.shutdown()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # a job can put anything there
            stream.flush()
