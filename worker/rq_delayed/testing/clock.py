"""The test's time, and how RQ's producers and our scripts come to go by it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Protocol

from rq_delayed.store import scripts
from rq_delayed.worker.patches.clocks import rq_going_by


class MovableClock(Protocol):
    """Such as what freezegun's `freeze_time` yields."""

    def move_to(self, moment: datetime, /) -> object: ...


def as_utc(moment: datetime) -> datetime:
    """As in RQ, a time with no zone is local."""
    return moment.astimezone(UTC)


class Clock:
    """It stands still unless it is moved, so that no result depends on how long jobs take.

    But tests also compute due times from `datetime.now()`. So between calls it never falls behind Python's
    clock, unless it has a `start` of its own.
    """

    def __init__(self, start: datetime | None, python_clock: MovableClock | None) -> None:
        self._python_clock = python_clock
        self._keeps_up = start is None or python_clock is not None
        self.is_paused = False  # during a call
        self.moment = as_utc(start) if start else datetime.now(UTC)

    def now(self) -> datetime:
        return max(self.moment, datetime.now(UTC)) if self._keeps_up and not self.is_paused else self.moment

    def set(self, moment: datetime) -> None:
        self.moment = moment
        scripts.test_clock = _as_in_redis(moment)
        if self._python_clock and moment > datetime.now(UTC):
            self._python_clock.move_to(moment)

    @contextmanager
    def a_microsecond_later(self) -> Iterator[float]:
        """To the timer's scripts, a due time on a whole second is that much later: see `score_of`."""
        later = self.moment + timedelta(microseconds=1)
        scripts.test_clock = _as_in_redis(later)
        try:
            yield later.timestamp()
        finally:
            scripts.test_clock = _as_in_redis(self.moment)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        with rq_going_by(self.now):
            try:
                if self._python_clock:
                    self._python_clock.move_to(self.moment)
                self.set(self.moment)
                yield
            finally:
                scripts.test_clock = None


def _as_in_redis(moment: datetime) -> tuple[int, int]:
    return int(moment.replace(microsecond=0).timestamp()), moment.microsecond
