"""Which reading of the load a pass goes by."""

from dataclasses import dataclass

from rq_delayed_operator.load import FailedReading, Reading

PATIENCE_SECONDS = 4
"""Readings must go on failing for this long to count. One that is lost in the timer's rollout, or that
hangs on an address which has just gone, should wake no pool."""


@dataclass
class Readings:
    current: Reading | FailedReading | None = None
    """None until the first has succeeded, or enough have failed."""
    _failing_since: float | None = None

    def add(self, reading: Reading | FailedReading, now: float) -> None:
        if isinstance(reading, Reading):
            self.current, self._failing_since = reading, None
        elif self._failing_since is None:
            self._failing_since = now
        elif now - self._failing_since >= PATIENCE_SECONDS:
            self.current = reading
