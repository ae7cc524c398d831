"""The timeline from SIGTERM to the exit."""

import time
from dataclasses import dataclass


def reserve(grace_period: float) -> float:
    """The end of the grace period that is kept for interrupting jobs and handing them back."""
    return min(max(grace_period / 5, 1), 5, grace_period / 2)


@dataclass(frozen=True)
class Drain:
    """Monotonic times."""

    interrupt_at: float  # raise inside the jobs that still run
    kill_at: float  # kill the processes that are still there, then hand back
    exit_at: float  # leave, even if Redis hasn't answered: the leases will lapse

    @classmethod
    def starting_now(cls, grace_period: float) -> "Drain":
        kept = reserve(grace_period)
        interrupt_at = time.monotonic() + grace_period - kept
        # With no grace at all it is still better to try the hand-back than to leave it to the timer.
        return cls(interrupt_at, interrupt_at + kept / 2, interrupt_at + (0.9 * kept or 0.5))

    def brought_forward(self) -> "Drain":
        """Skips the wait for running jobs."""
        skipped = max(0, self.interrupt_at - time.monotonic())
        return Drain(self.interrupt_at - skipped, self.kill_at - skipped, self.exit_at - skipped)
