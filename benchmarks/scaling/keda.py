"""A model of KEDA's Redis list scaler: KEDA goes to and from zero, and the HPA decides the rest."""

import math
from collections import deque
from dataclasses import dataclass, field

from scaling.simulation import Simulation

HPA_PERIOD_SECONDS = 15
"""A flag of the cluster's controller manager, so not the user's to tune."""
HPA_TOLERANCE = 0.1


@dataclass
class Keda:
    polling_seconds: int = 30
    list_length: int = 5
    window_seconds: int = 300
    """Both KEDA's cooldown and the HPA's window for scaling down."""
    limit_scale_up: bool = True
    _active_at: float = field(default=0, repr=False)
    _recommendations: deque[tuple[float, int]] = field(default_factory=deque, repr=False)

    def __call__(self, simulation: Simulation) -> int:
        now, length, replicas = simulation.now, len(simulation.queue), len(simulation.replicas)
        wanted = replicas
        if replicas and now % HPA_PERIOD_SECONDS == 0:
            wanted = min(self._hpa(now, length, replicas), simulation.pool.autoscaling.max_replicas)
        if now % self.polling_seconds == 0:
            if length:
                self._active_at = now
                wanted = max(wanted, 1)
            elif now - self._active_at > self.window_seconds:
                wanted = 0
        return wanted

    def _hpa(self, now: float, length: int, replicas: int) -> int:
        on_target = abs(length / (self.list_length * replicas) - 1) <= HPA_TOLERANCE
        recommended = replicas if on_target else max(1, math.ceil(length / self.list_length))
        self._recommendations.append((now, recommended))
        while self._recommendations[0][0] <= now - self.window_seconds:
            self._recommendations.popleft()
        if recommended > replicas:
            return min(recommended, max(2 * replicas, replicas + 4)) if self.limit_scale_up else recommended
        return min(replicas, max(pods for _, pods in self._recommendations))


def tunings() -> list[Keda]:
    """All poll each second and scale up without limit. Each trace gets the one with the lowest p99 wait."""
    return [
        Keda(polling_seconds=1, list_length=length, window_seconds=window, limit_scale_up=False)
        for length in (1, 5)
        for window in (60, 300)
    ]
