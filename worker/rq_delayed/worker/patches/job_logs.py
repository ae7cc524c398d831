"""Gives each attempt a copy of the records that it logs.

A handler would miss loggers that don't propagate, and would change what `logging.basicConfig` does.
"""

import logging
from contextlib import suppress
from functools import cache
from types import NoneType

from rq_delayed.logs.setup import OUR_LOGGERS, handlers_reached
from rq_delayed.worker.patches.spawning import own_notes

_formatter = logging.Formatter()


@cache
def copy_records_to_attempts() -> None:
    call_handlers = logging.Logger.callHandlers

    def call_and_copy(self: logging.Logger, record: logging.LogRecord) -> None:
        call_handlers(self, record)
        if self.name.partition(".")[0] not in OUR_LOGGERS and (notes := own_notes()):
            with suppress(Exception):  # a handler has reported a message that can't be formatted
                if line := _line(self, record):
                    notes.add_line(record.created, line)

    logging.Logger.callHandlers = call_and_copy  # type: ignore[method-assign]


def _line(logger: logging.Logger, record: logging.LogRecord) -> str | None:
    """It shows no more than the app's own handlers do, whose filters and formatters may hide things."""
    handlers = [each for each in handlers_reached(logger) if not isinstance(each, logging.NullHandler)]
    taking = [each for each in handlers if record.levelno >= each.level]
    message = vars(record).get("message")  # a formatter's. Formatting its arguments again could run a query
    if handlers and not any(message is not None or not each.filters for each in taking):
        return None
    for handler in taking:
        if type(handler.formatter) not in (logging.Formatter, NoneType):
            return handler.format(record)
    trace = record.exc_text or (record.exc_info and _formatter.formatException(record.exc_info))
    return f"{record.levelname} {record.name}: {message or record.getMessage()}" + (
        f"\n{trace}" if trace else ""
    )
