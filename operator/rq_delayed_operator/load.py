"""A reading of a timer's /load, and the horizons to ask it for."""

from dataclasses import dataclass
from functools import lru_cache

from pydantic import TypeAdapter

from rq_delayed_operator.spec.resource import Spec
from rq_delayed_protocol.load import Load, Outcomes, ProcessLoad, QueueLoad

__all__ = ["LOAD", "FailedReading", "Load", "Outcomes", "ProcessLoad", "QueueLoad", "Reading", "horizons"]

MAX_HORIZONS = 64
STEPS_PER_LEAD = 30

LOAD = TypeAdapter(Load)


@dataclass(frozen=True)
class Reading:
    at: float
    """The operator's clock."""
    horizons: tuple[float, ...]
    """The seconds ahead that each of a queue's `due_within` stands for."""
    load: Load


@dataclass(frozen=True)
class FailedReading:
    reason: str
    message: str


def horizons(spec: Spec) -> tuple[float, ...]:
    """Even steps through each pool's lead, which tell a burst from the same jobs spread out."""
    return _steps_through(frozenset(pool.autoscaling.lead_seconds for pool in spec.workers))


@lru_cache
def _steps_through(leads: frozenset[int]) -> tuple[float, ...]:
    steps = min(STEPS_PER_LEAD, MAX_HORIZONS // len(leads))
    return tuple(sorted({round(lead * step / steps, 2) for lead in leads for step in range(1, steps + 1)}))
