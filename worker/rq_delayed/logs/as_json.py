"""`--log-json`: one object a line on the console, for the app's records as for ours."""

import json
import logging
from contextlib import suppress
from datetime import UTC, datetime

from rq_delayed.model.attempts import current_attempt

_NO_EXTRAS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    # Named one by one, because RQ also attaches a failed job's arguments to its record.
    JOB_FIELDS = ("job_id", "queue")

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        attempt = current_attempt.get()
        # Our own lines name their job if they have one: they may be written on the thread of another.
        if attempt and not attempt.has_ended and not record.name.startswith("rq_delayed."):
            entry |= {"job_id": attempt.claim.job_id, "queue": attempt.claim.queue}
        entry |= {name: getattr(record, name) for name in self.JOB_FIELDS if hasattr(record, name)}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        elif record.exc_text:  # a masked one
            entry["exception"] = record.exc_text
        if record.stack_info:
            entry["stack"] = record.stack_info
        if record.name.partition(".")[0] not in ("rq", "rq_delayed"):
            extras = vars(record).keys() - _NO_EXTRAS - entry.keys()
            entry |= {name: _as_json(getattr(record, name)) for name in sorted(extras, key=str)}
        return json.dumps(entry, default=str)


def _as_json(value: object) -> object:
    try:
        json.dumps(value, default=str, allow_nan=False)
    except (TypeError, ValueError):  # an odd key, a cycle or NaN must not cost the line
        return repr(value)
    return value


def is_console(handler: logging.Handler) -> bool:
    with suppress(AttributeError, OSError, ValueError):
        return isinstance(handler, logging.StreamHandler) and handler.stream.fileno() in (1, 2)
    return False


def take_over_console(last_resort: logging.Handler) -> None:
    """Handlers are changed as they are added. One of ours on the root logger would disable `basicConfig`."""
    last_resort.setLevel(logging.WARNING)
    logging.lastResort = last_resort
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").addHandler(_UnlessHandled())

    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", ()):
            _make_json(handler)
    add_handler = logging.Logger.addHandler

    def add_as_json(self: logging.Logger, hdlr: logging.Handler) -> None:
        _make_json(hdlr)
        add_handler(self, hdlr)

    logging.Logger.addHandler = add_as_json  # type: ignore[method-assign]


def _make_json(handler: logging.Handler) -> None:
    """A formatter of the app's own class stays: it may well write JSON, with fields that we would drop."""
    if is_console(handler) and type(handler.formatter) in (logging.Formatter, type(None)):
        handler.setFormatter(JsonFormatter())


class _UnlessHandled(logging.Handler):
    """`captureWarnings` would drop a warning that reaches no handler."""

    def emit(self, record: logging.LogRecord) -> None:
        if logging.lastResort and not any(map(is_console, logging.root.handlers)):
            logging.lastResort.handle(record)
