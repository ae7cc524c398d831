"""An Event to be, and the budget that keeps Events from flooding."""

from dataclasses import dataclass, field, replace
from typing import Self

from rq_delayed_operator.reasons import EventReason

BURST = 12
REFILL_SECONDS = 60
"""Each topic may have BURST Events at once, and then one this often."""
RESERVE = 4
"""Beyond those, for warnings: a row of routine deploys must not put off the news of a bad one."""


@dataclass(frozen=True)
class Notice:
    reason: str
    message: str
    is_warning: bool
    topic: str
    """Notices of one topic share a budget, and of those that it holds back only the last is told."""

    @classmethod
    def normal(cls, reason: EventReason, message: str, *, about: str = "") -> Self:
        return cls(reason, message, False, f"{reason} {about}")

    @classmethod
    def warning(cls, reason: EventReason, message: str, *, about: str = "") -> Self:
        return cls(reason, message, True, f"{reason} {about}")


@dataclass
class Budget:
    _full_at: dict[str, float] = field(default_factory=dict)
    """By topic, when it will have its whole burst again."""
    _held: dict[str, tuple[Notice, int]] = field(default_factory=dict)
    """By topic, the last notice that was held back, and how many before it."""

    def admit(self, notices: list[Notice], now: float) -> list[Notice]:
        """Those to tell now, with any that were held back and whose turn has come."""
        told = []
        for topic, (notice, skipped) in list(self._held.items()):
            if self._spend(notice, now):
                more = f" ({skipped:,} before it are only in the operator's log)" if skipped else ""
                told.append(replace(notice, message=notice.message + more))
                del self._held[topic]
        for notice in notices:
            if self._spend(notice, now):
                self._held.pop(notice.topic, None)  # It would come out of order.
                told.append(notice)
            else:
                _, skipped = self._held.get(notice.topic, (None, -1))
                self._held[notice.topic] = (notice, skipped + 1)
        return told

    def _spend(self, notice: Notice, now: float) -> bool:
        full_at = max(self._full_at.get(notice.topic, now), now) + REFILL_SECONDS
        if can_afford := full_at - now <= (BURST + RESERVE * notice.is_warning) * REFILL_SECONDS:
            self._full_at[notice.topic] = full_at
        return can_afford
