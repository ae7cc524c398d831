"""Masks our log records and RQ's as they are made, so that no handler, even the app's, sees a secret."""

import logging
import traceback
from collections.abc import Sequence
from functools import cache
from typing import Any

from rq_delayed.model.masking import mask_text, mask_value

_ARGUMENT_FIELDS = ("arguments", "kwargs")  # RQ attaches a failed job's to its record
_formatter = logging.Formatter()


@cache
def mask_records_of(packages: Sequence[str]) -> None:
    """A filter would miss the loggers that are made later, and a record factory the `extra` fields."""
    make_record = logging.Logger.makeRecord

    def make_masked(self: logging.Logger, *args: Any, **options: Any) -> logging.LogRecord:
        record = make_record(self, *args, **options)
        if self.name.partition(".")[0] in packages:
            _mask(record)
        return record

    logging.Logger.makeRecord = make_masked  # type: ignore[method-assign]


def _mask(record: logging.LogRecord) -> None:
    """A record with no secret keeps its template and its exception, by which Sentry groups errors."""
    try:
        message = record.getMessage()
    except Exception:  # a handler would print the template and its arguments in full
        message = record.msg = f"{record.msg} {record.args}"
        record.args = ()
    if (masked := mask_text(message)) != message:
        record.msg, record.args = masked, ()
    if record.exc_info and _tells_a_secret(record.exc_info[1]):
        record.exc_text = mask_text(_formatter.formatException(record.exc_info))
        record.exc_info = None
    if record.stack_info:
        record.stack_info = mask_text(record.stack_info)
    fields = vars(record)
    for name in _ARGUMENT_FIELDS:
        if name in fields:
            fields[name] = mask_value(fields[name])


def _tells_a_secret(error: BaseException | None) -> bool:
    """By the messages of an error and of those behind it. A source line like `f(token=token)` tells none."""
    errors, seen = [error], set()
    for each in errors:
        if each is not None and id(each) not in seen:
            seen.add(id(each))
            message = "".join(traceback.format_exception_only(each))
            if mask_text(message) != message:
                return True
            members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
            errors += [each.__cause__, each.__context__, *members]
    return False
