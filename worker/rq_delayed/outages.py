"""Says once that Redis is in trouble, and once that it is back."""

import ctypes
import logging
import time

log = logging.getLogger(__name__)

# Longer than one failing call and the pause after it, so that an outage is not cut into several.
CALM_SECONDS = 5


class Trouble(ctypes.Structure):
    """The latest failed Redis call. It can live in shared memory, so that all processes report to one log."""

    _fields_ = (("at", ctypes.c_double), ("cause", ctypes.c_char * 400))

    def note(self, cause: str) -> None:
        self.cause = cause.encode(errors="replace")[:399]
        self.at = time.monotonic()

    def current(self) -> str | None:
        if self.at and time.monotonic() - self.at < CALM_SECONDS:
            return str(self.cause, errors="replace")
        return None


class OutageLog:
    def __init__(self, trouble: Trouble) -> None:
        self._trouble = trouble
        self._since: float | None = None

    def update(self) -> None:
        cause = self._trouble.current()
        if cause and self._since is None:
            self._since = self._trouble.at
            log.warning("Redis is unavailable, and will be tried until it is back: %s", cause)
        elif not cause and self._since is not None:
            log.warning("Redis is back, after %.1f s", self._trouble.at - self._since)
            self._since = None
