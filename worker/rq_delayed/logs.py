"""Where the log goes and how it looks."""

import json
import logging
import logging.config
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from rq_delayed import streams
from rq_delayed.errors import SetupError

OUR_LOGGERS = ("rq_delayed", "rq")


class JsonFormatter(logging.Formatter):
    # Named one by one, because RQ also attaches a failed job's arguments to its record.
    JOB_FIELDS = ("job_id", "queue")

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            **{name: getattr(record, name) for name in self.JOB_FIELDS if hasattr(record, name)},
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


@dataclass(frozen=True, kw_only=True)
class LogSettings:
    level: str
    as_json: bool
    line_format: str
    date_format: str | None
    dict_config: Mapping[str, Any] | None

    def apply(self) -> None:
        try:
            if self.dict_config:
                logging.config.dictConfig(dict(self.dict_config))
            else:
                self._log_to_stderr()
        except ValueError as error:
            raise SetupError(f"can't set up logging: {error}") from error
        reenable_our_loggers()

    def _log_to_stderr(self) -> None:
        handler = logging.StreamHandler(streams.for_log())
        plain = logging.Formatter(self.line_format, self.date_format)
        handler.setFormatter(JsonFormatter() if self.as_json else plain)
        for name in OUR_LOGGERS:
            logger = logging.getLogger(name)
            logger.handlers = [handler]
            logger.setLevel(self.level)
            logger.propagate = False
        # RQ's own lines about a job would repeat ours, except for its errors.
        for name in ("rq.worker", "rq.job"):
            logging.getLogger(name).setLevel(self.level if self.level == "DEBUG" else logging.WARNING)


def reenable_our_loggers() -> None:
    """`dictConfig` silences every logger that exists already, which under `rq worker` ours would not."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in OUR_LOGGERS:
            logger = logging.getLogger(name)
            logger.disabled = False
            _never_raise(logger)


def _never_raise(logger: logging.Logger) -> None:
    """The app's handlers, filters and record factory run inside our calls, which must go on if they fail."""

    def log(level: int, message: object, args: Any, *, stacklevel: int = 1, **options: Any) -> None:
        try:
            type(logger)._log(logger, level, message, args, stacklevel=stacklevel + 1, **options)
        except Exception as error:
            with suppress(Exception):
                cause = traceback.format_exception_only(error)[-1].strip()
                line = str(message) % args if args else message
                streams.for_log().write(f"{line} (logging this failed with {cause})\n")

    logger._log = log  # type: ignore[assignment,method-assign]


def printable(text: str) -> str:
    """A producer's text can't start a new line or steer the terminal."""
    return text if text.isprintable() else repr(text)


def log_missing_jobs(log: logging.Logger, event: str, ids: Sequence[str]) -> None:
    if ids:
        log.warning(
            "%d jobs were gone when they %s: %s%s. Their ttl ran out, they were deleted, or they "
            "expired with the result of an earlier job with the same id",
            len(ids),
            event,
            printable(", ".join(ids[:10])),
            " and more" if len(ids) > 10 else "",
        )
