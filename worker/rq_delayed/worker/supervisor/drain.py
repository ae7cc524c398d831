"""The timeline from SIGTERM to the exit."""

import time
from dataclasses import dataclass


def reserve(grace_period: float) -> float:
    """The end of the grace period that is kept for interrupting jobs and handing them back."""
    return min(max(grace_period / 5, 1), 5, grace_period / 2)


@dataclass(frozen=True)
class Drain:
    """Monotonic times."""

    interrupt_at: float  # kill the jobs that still run, or raise inside them
    reserve: float  # seconds

    @classmethod
    def starting_now(cls, grace_period: float) -> "Drain":
        kept = reserve(grace_period)
        return cls(time.monotonic() + grace_period - kept, kept)

    @property
    def kill_at(self) -> float:
        """Kill the processes that are still there, then hand back."""
        return self.interrupt_at + self.reserve / 2

    @property
    def exit_at(self) -> float:
        """Leave, even if Redis hasn't answered: the leases will lapse."""
        # With no grace at all it is still better to try the hand-back than to leave it to recovery.
        return self.interrupt_at + (0.9 * self.reserve or 0.5)

    def brought_forward(self) -> "Drain":
        """Skips the wait for running jobs."""
        return Drain(min(self.interrupt_at, time.monotonic()), self.reserve)
