"""Which reading of the load a pass goes by."""

from dataclasses import dataclass, replace

from rq_delayed_operator.snapshot.load import FailedReading, Reading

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
            last = self.current if self._failing_since is None else None
            since = last.unbroken_since if isinstance(last, Reading) else reading.at
            self.current, self._failing_since = replace(reading, unbroken_since=since), None
        elif self._failing_since is None:
            self._failing_since = now
        elif now - self._failing_since >= PATIENCE_SECONDS:
            self.current = reading
