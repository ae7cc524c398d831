"""How the timer and the operator declare a Prometheus metric. The manual's list is generated from these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

_FAMILIES = {"counter": CounterMetricFamily, "gauge": GaugeMetricFamily, "histogram": HistogramMetricFamily}


@dataclass(frozen=True)
class Declaration:
    kind: Literal["counter", "gauge", "histogram"]
    labels: Sequence[str]
    description: str

    def family(self, name: str) -> Any:
        """An empty family, for one scrape to fill."""
        return _FAMILIES[self.kind](name, self.description, labels=self.labels)
