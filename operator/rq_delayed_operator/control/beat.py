"""Spreads periodic work, so that resources that were made together don't do it together."""

import random
import time
from dataclasses import dataclass, field


@dataclass
class Beat:
    _phase: float = field(default_factory=random.random)
    _asked_at: float = field(default_factory=time.monotonic)

    def has_come(self, period: float) -> bool:
        """True once in each period, at a point of its own."""
        before, self._asked_at = self._asked_at, time.monotonic()
        return int(before / period + self._phase) != int(self._asked_at / period + self._phase)
