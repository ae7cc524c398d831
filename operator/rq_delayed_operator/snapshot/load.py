"""A reading of a timer's /load, and the horizons to ask it for."""

import math
from dataclasses import dataclass
from functools import lru_cache

from pydantic import TypeAdapter

from rq_delayed_operator.reasons import Unreadable
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_protocol.load import Load, Outcomes, ProcessLoad, QueueLoad

__all__ = ["LOAD", "FailedReading", "Load", "Outcomes", "ProcessLoad", "QueueLoad", "Reading", "horizons"]

STEPS_PER_LEAD = 30

LOAD = TypeAdapter(Load)


@dataclass(frozen=True)
class Reading:
    at: float
    """The operator's clock."""
    horizons: tuple[float, ...]
    """The seconds ahead that each of a queue's `due_within` stands for."""
    load: Load
    unbroken_since: float = -math.inf
    """When the first was made of the readings that have succeeded in a row."""

    def due_within(self, queue: str, lead: int) -> list[tuple[float, int]]:
        """Seconds ahead, and the jobs due by then: at this lead's own steps, whatever other pools ask for."""
        counts = self.load.queues[queue].due_within
        return [(self.horizons[place], counts[place]) for place in _places_of_steps(lead, self.horizons)]


@dataclass(frozen=True)
class FailedReading:
    reason: Unreadable
    message: str


def horizons(spec: Spec) -> tuple[float, ...]:
    """Those of all pools, in order. They may be more than one request can ask for."""
    return _steps_through_all(frozenset(pool.autoscaling.lead_seconds for pool in spec.workers))


@lru_cache(maxsize=1024)
def _steps_through_all(leads: frozenset[int]) -> tuple[float, ...]:
    return tuple(sorted({step for lead in leads for step in _steps_through(lead)}))


def _steps_through(lead: int) -> set[float]:
    """Even steps, which tell a burst from the same jobs spread out."""
    return {round(lead * step / STEPS_PER_LEAD, 2) for step in range(1, STEPS_PER_LEAD + 1)}


@lru_cache(maxsize=1024)
def _places_of_steps(lead: int, asked: tuple[float, ...]) -> tuple[int, ...]:
    own = _steps_through(lead)
    # Just after an edit of the lead, the latest reading is of other steps.
    wanted = own if own.issubset(asked) else {horizon for horizon in asked if horizon <= lead}
    return tuple(place for place, horizon in enumerate(asked) if horizon in wanted)
