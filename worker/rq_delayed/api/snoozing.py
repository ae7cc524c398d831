"""How a job puts itself off."""

from datetime import timedelta
from typing import Literal

from rq_delayed.model.durations import as_duration

Hold = Literal["key", "queue"]


class Snooze(BaseException):
    """Raise it in a job to run that job again after `delay`, with no retry spent and no failure reported.

    With `hold`, no other job of its key, or of its queue, starts before it does. It is no `Exception`, so
    that `except Exception` doesn't swallow it.
    """

    def __init__(self, delay: timedelta | float, hold: Hold | None = None) -> None:
        if hold not in (None, "key", "queue"):
            raise ValueError(f"a snooze's hold is None, 'key' or 'queue', not {hold!r}")
        # A Retry-After that has passed already is no mistake.
        self.delay, self.hold = max(as_duration("a snooze's delay", delay, least=None), timedelta(0)), hold
        super().__init__(self.delay, hold)


def snooze_in(error: BaseException | None) -> Snooze | None:
    """A task group wraps what its tasks raise. If all snoozed, the longest delay and widest hold count."""
    if not isinstance(error, BaseExceptionGroup):
        return error if isinstance(error, Snooze) else None
    snoozes = [found for found in map(snooze_in, error.exceptions) if found]
    if len(snoozes) < len(error.exceptions):
        return None
    widest = max((each.hold for each in snoozes), key=(None, "key", "queue").index)
    return Snooze(max(each.delay for each in snoozes), widest)
