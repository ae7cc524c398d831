"""Says once that Redis is away or refuses a command, and once that this is over."""

import ctypes
import logging
import time

log = logging.getLogger(__name__)

# Longer than one failing call and the pause after it, so that an outage is not cut into several.
CALM_SECONDS = 5


class _Latest(ctypes.Structure):
    _fields_ = (("at", ctypes.c_double), ("cause", ctypes.c_char * 600))

    def note(self, cause: str) -> None:
        self.cause = cause.encode(errors="replace")[:599]
        self.at = time.monotonic()

    def current(self) -> str | None:
        if self.at and time.monotonic() - self.at < CALM_SECONDS:
            return str(self.cause, errors="replace")
        return None


class Trouble(ctypes.Structure):
    """The latest failed Redis calls. It can live in shared memory, so that all processes share one log."""

    _fields_ = (("outage", _Latest), ("refusal", _Latest))
    outage: _Latest
    refusal: _Latest  # of a command, by a Redis that answers

    def note(self, cause: str) -> None:
        self.outage.note(cause)

    def current(self) -> str | None:
        return self.outage.current() or self.refusal.current()


class OutageLog:
    def __init__(self, trouble: Trouble) -> None:
        self._outage, self._refusal = trouble.outage, trouble.refusal
        self._since: float | None = None
        self._refusals: set[str] = set()

    def update(self) -> None:
        cause = self._outage.current()
        if cause and self._since is None:
            self._since = self._outage.at
            log.warning("Redis is unavailable, and will be tried until it is back: %s", cause)
        elif not cause and self._since is not None:
            log.warning("Redis is back, after %.1f s", self._outage.at - self._since)
            self._since = None

        refusal = self._refusal.current()
        if refusal and refusal not in self._refusals:
            self._refusals.add(refusal)
            log.error("%s. What needs that waits, and goes on once it is allowed", refusal)
        elif not refusal and self._refusals:
            log.warning("Redis refuses no more commands")
            self._refusals.clear()
