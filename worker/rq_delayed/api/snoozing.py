"""How a job puts itself off."""

import logging
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Literal

import rq.utils

from rq_delayed.model.durations import as_duration, parse_duration

log = logging.getLogger(__name__)

Hold = Literal["key", "queue"]

DEFAULT_DELAY = timedelta(minutes=1)
_SECONDS = re.compile(r"([-+]?[0-9.]+)(?:\s*,\s*\1)*")  # clients join a header that was sent twice
_LEAST_UNIX_TIME, _LAST_UNIX_TIME = (
    10**9,
    10**11,
)  # some servers send one. As a delay it would be over 30 years


class Snooze(BaseException):
    """Raise this in a job to run the job again later. That uses up no retry, and is not a failure.

    It is a `BaseException`, so `except Exception` doesn't swallow it.
    """

    def __init__(
        self,
        delay: timedelta | float | datetime | str | bytes | None,
        hold: Hold | None = None,
        *,
        default: timedelta | float = DEFAULT_DELAY,
    ) -> None:
        """`delay` is a duration, a time, or the value of a Retry-After header.

        A header may hold seconds, an HTTP or ISO date, or a Unix time. If it is missing or unreadable, the
        delay is `default`, which is one minute unless you give another. A time that has passed means now.

        With `hold="queue"`, no other job of the queue starts before this one does. With `hold="key"`, that
        goes only for the jobs with the same key.
        """
        if hold not in (None, "key", "queue"):
            raise ValueError(f"a snooze's hold is None, 'key' or 'queue', not {hold!r}")
        default = as_duration("a snooze's default", default)
        if isinstance(delay, str | bytes | bytearray):
            delay = _read_header(delay if isinstance(delay, str) else delay.decode("latin-1"))
        self.delay, self.hold = default if delay is None else _as_delay(delay), hold
        super().__init__(self.delay, hold)


def _as_delay(when: timedelta | float | datetime) -> timedelta:
    """A time that has passed already is no mistake."""
    if isinstance(when, int | float) and _LEAST_UNIX_TIME <= when < _LAST_UNIX_TIME:
        when = datetime.fromtimestamp(when, UTC)
    if isinstance(when, datetime):  # one with no zone is local, as for `enqueue_at`
        when = when.timestamp() - rq.utils.now().timestamp() if when.year > 1970 else 0
    return max(as_duration("a snooze's delay", when, least=None), timedelta(0))


def _read_header(value: str) -> timedelta | None:
    """What another's server has sent must not fail the job."""
    if not (value := value.strip()):
        return None
    for read in (_read_seconds, parse_duration, parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError, OSError):
            when = read(value)
            if isinstance(when, datetime) and not when.tzinfo:  # HTTP's dates are all in UTC
                when = when.replace(tzinfo=UTC)
            return _as_delay(when)
    log.warning("A snooze takes its default delay, because %r is neither seconds nor a date", value[:100])
    return None


def _read_seconds(value: str) -> float:
    if not (found := _SECONDS.fullmatch(value)):
        raise ValueError("no number")
    return float(found[1])


def snooze_in(error: BaseException | None) -> Snooze | None:
    """A task group wraps what its tasks raise. If all snoozed, the longest delay and widest hold count."""
    if not isinstance(error, BaseExceptionGroup):
        return error if isinstance(error, Snooze) else None
    snoozes = [found for found in map(snooze_in, error.exceptions) if found]
    if len(snoozes) < len(error.exceptions):
        return None
    widest = max((each.hold for each in snoozes), key=(None, "key", "queue").index)
    return Snooze(max(each.delay for each in snoozes), widest)
