"""The steps that have failed: what the status says of each, and when to try it again."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from rq_delayed_operator.plan.snapshot import Setback
from rq_delayed_operator.reasons import Problem

PATIENCE_SECONDS = 5
"""An error that passes sooner, as a conflict with another writer does, leaves a ready resource ready."""
RETRY_STALLED_SECONDS = 10
"""What stands in a step's way, such as a policy or another object, is not watched."""
LEAST_PAUSE_SECONDS, MOST_PAUSE_SECONDS = 0.1, 15
PAUSE_PER_SECOND_TAKEN = 5
"""A pass waits for its steps, so one that hangs, as on a webhook, may take only a sixth of the time."""
WAIT_SECONDS = 2
"""The longest pause of a step that only waits for Kubernetes."""


@dataclass(frozen=True)
class _Setback:
    problem: Problem
    first_at: float
    last_at: float
    took: float

    @property
    def retry_at(self) -> float:
        most = WAIT_SECONDS if self.problem.reason == "Progressing" else MOST_PAUSE_SECONDS
        pause = min(max((self.last_at - self.first_at) / 2, LEAST_PAUSE_SECONDS), most)
        pause = RETRY_STALLED_SECONDS if self.problem.stalls else pause
        return self.last_at + max(pause, self.took * PAUSE_PER_SECOND_TAKEN if self.is_lasting else 0)

    @property
    def is_lasting(self) -> bool:
        """By its tries: one that hangs for long is still only one."""
        return self.problem.stalls or self.last_at - self.first_at >= PATIENCE_SECONDS


@dataclass
class Setbacks:
    _by_step: dict[str, _Setback] = field(default_factory=dict)

    @property
    def retry_at(self) -> float:
        return min((each.retry_at for each in self._by_step.values()), default=math.inf)

    def at(self, now: float) -> dict[str, Setback]:
        """By step, as a plan sees them."""
        return {
            step: Setback(
                each.problem if each.is_lasting else Problem("Progressing", f"{step} is being tried again"),
                is_paused=each.retry_at > now,
            )
            for step, each in self._by_step.items()
        }

    def retry_at_of(self, step: str) -> float | None:
        return self._by_step[step].retry_at if step in self._by_step else None

    def is_due(self, step: str, now: float) -> bool:
        return step not in self._by_step or self._by_step[step].retry_at <= now

    def note_failure(self, step: str, problem: Problem, now: float, *, took: float = 0) -> None:
        before = self._by_step.get(step)
        self._by_step[step] = _Setback(problem, before.first_at if before else now, now, took)

    def note_success(self, step: str) -> None:
        self._by_step.pop(step, None)

    def keep_only(self, steps: Collection[str]) -> None:
        self._by_step = {step: each for step, each in self._by_step.items() if step in steps}
