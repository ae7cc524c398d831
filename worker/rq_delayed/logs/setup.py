"""Where the log goes and how it looks."""

import logging
import logging.config
import re
import traceback
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rq_delayed.logs import as_json as json_log
from rq_delayed.logs import streams
from rq_delayed.model.masking import mask_text
from rq_delayed_protocol.log_times import ZonedFormatter

OUR_LOGGERS = ("rq_delayed", "rq")
DEFAULT_LEVEL = "INFO"
DEFAULT_FORMAT = "%(asctime)s %(levelname)s %(message)s"
# Python calls these unprintable, but people write with them, and they can neither hide nor reorder text.
_WRITTEN = re.compile(
    r"""( [\u200c\u200d]  # the joiners of Persian, of Indic scripts and of emoji
        | [\u0600-\u0605\u06dd]  # Arabic's visible signs before a number
        | \U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f  # a flag such as Scotland's
        | [\U0001f300-\U0001faff]  # emoji that are newer than this Python
        )""",
    re.VERBOSE,
)


class _OurHandler(logging.StreamHandler):  # type: ignore[type-arg]
    """Tells ours from the app's."""


class _Off:
    """False, but not the `False` that an app may have set."""

    def __bool__(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True)
class LogSettings:
    level: str
    as_json: bool
    line_format: str
    date_format: str | None
    dict_config: Mapping[str, Any] | None

    def configure(self) -> None:
        if self.dict_config:
            logging.config.dictConfig(dict(self.dict_config))
        if self.dict_config and self.level == DEFAULT_LEVEL:
            return
        for name in OUR_LOGGERS:
            logging.getLogger(name).setLevel(self.level)
        # RQ's own lines about a job would repeat ours, except for its errors.
        quiet = max(logging.WARNING, logging.getLogger("rq").level)
        for name in ("rq.worker", "rq.job"):
            logging.getLogger(name).setLevel(self.level if self.level == "DEBUG" else quiet)

    def route(self) -> None:
        """Our lines go to the handlers that those of `rq.worker` would reach, and by default to stderr."""
        rq, ours = logging.getLogger("rq"), logging.getLogger("rq_delayed")
        for logger in (rq, ours):
            logger.propagate = isinstance(logger.propagate, _Off) or logger.propagate
            logger.handlers = [each for each in logger.handlers if not isinstance(each, _OurHandler)]
        ours.parent = logging.root if ours.handlers else logging.getLogger("rq.worker")

        for logger in [logger for logger in (rq, ours) if self._needs_stderr(handlers_reached(logger))]:
            handler = self.handler()
            handler.addFilter(logging.Filter(logger.name))  # ours pass through `rq` too
            logger.addHandler(handler)
        if self._has_own_format:
            for console in filter(json_log.is_console, handlers_reached(rq) + handlers_reached(ours)):
                console.addFilter(_is_the_apps)
        for each in handlers_reached(rq) + handlers_reached(ours):
            if isinstance(each, logging.FileHandler) and (stream := streams.in_place_of(each.stream)):
                each.setStream(stream)
        # A job's first `logging.warning()` gives the root logger a handler, which would repeat every line.
        for logger in (rq, ours):
            if logger.parent is logging.root and logger.propagate and not logging.root.handlers:
                logger.propagate = _Off()  # type: ignore[assignment]

    def _needs_stderr(self, the_apps: Sequence[logging.Handler]) -> bool:
        if self.dict_config:
            return not the_apps
        return self._has_own_format or not any(map(json_log.is_console, the_apps))

    @property
    def _has_own_format(self) -> bool:
        """If so, our lines on the console have it, whatever format the app gives its own."""
        is_given = self.as_json or self.date_format or self.line_format != DEFAULT_FORMAT
        return bool(is_given and not self.dict_config)

    def handler(self) -> logging.Handler:
        handler = _OurHandler(streams.for_log())
        plain = ZonedFormatter(self.line_format, self.date_format)
        handler.setFormatter(json_log.JsonFormatter() if self.as_json else plain)
        return handler


def handlers_reached(logger: logging.Logger) -> list[logging.Handler]:
    """The app's handlers that get this logger's records."""
    above = handlers_reached(logger.parent) if logger.propagate and logger.parent else []
    return [each for each in logger.handlers if not isinstance(each, _OurHandler)] + above


def _is_the_apps(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] not in OUR_LOGGERS


def log_past_handlers(message: object, args: Any, error: Exception) -> None:
    with suppress(Exception):
        cause = traceback.format_exception_only(error)[-1].strip()
        line = str(message) % args if args else message
        streams.for_log().write(mask_text(f"{line} (logging this failed with {cause})\n"))


def printable(text: str) -> str:
    """A producer's text can't start a new line or steer the terminal."""
    if (shown := escaped(text)) == text:
        return shown
    return "'" + escaped(text.replace("\\", "\\\\").replace("'", "\\'")) + "'"


def escaped(text: str) -> str:
    """Like `printable`, without quotes around the whole, for text that is read in place."""
    if text.isprintable():
        return text
    parts = _WRITTEN.split(text)
    parts[::2] = ("".join(map(_escaped_character, part)) for part in parts[::2])
    return "".join(parts)


def _escaped_character(character: str) -> str:
    is_plain = character.isprintable() or unicodedata.category(character) == "Zs"  # a space of any width
    return character if is_plain else repr(character)[1:-1]


_FATES = {
    "queued": "is back on its queue",
    "failing": "will fail: the next job process on its queue records that",
    "failed": "has failed",
    "dropped": "was canceled, deleted or enqueued anew meanwhile",
}


def log_fates(log: logging.Logger, worker: str, fates: Iterable[tuple[str, str, str]]) -> None:
    """For the jobs of a process that is gone, and so can't name them itself."""
    for job_id, queue, fate in fates:
        names, fields = map(printable, (job_id, queue, worker)), {"job_id": job_id, "queue": queue}
        log.warning("Job %s on %s was held by %s, and %s", *names, _FATES[fate], extra=fields)


def log_missing_jobs(log: logging.Logger, event: str, ids: Sequence[str]) -> None:
    if ids:
        log.warning(
            "Jobs were gone when they %s: %s%s. Their ttl ran out, they were deleted, or they "
            "expired with the result of an earlier job with the same id",
            event,
            printable(", ".join(ids[:10])),
            f" and {len(ids) - 10} more" if len(ids) > 10 else "",
        )
