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
