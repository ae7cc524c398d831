"""Where jobs are, as places.lua tells it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rq_delayed.model.text import pairs, text
from rq_delayed.store.session import Session

QUEUES_PER_CALL = 200
# The state in which people see a job in each place.
STATE_OF_PLACE = {
    "deferred": "deferred",
    "ready": "deferred",
    "scheduled": "scheduled",
    "limiter": "waiting",
    "lane": "waiting",
    "suspects": "waiting",
    "list": "waiting",
    "running": "running",
    "finished": "finished",
    "failed": "failed",
    "canceled": "canceled",
}


@dataclass(frozen=True)
class Location:
    queue: str
    status: str  # in RQ's words
    place: str | None  # None if nothing lists it, as while a stock worker takes it
    fields: list[Any]

    @property
    def found_fields(self) -> dict[bytes, bytes]:
        return dict(pairs(self.fields))


@dataclass(frozen=True)
class _Counts:
    places: list[list[Any]]


def locate(
    session: Session, job_id: str, fields: Sequence[bytes] = (), most_bytes: int = 0
) -> Location | None:
    found = session.ask(Location, "jobs.locate", id=job_id, fields=fields, most_bytes=most_bytes)
    return found if found.queue else None


def count_by_state(
    session: Session, queues: Sequence[str], states: Iterable[str]
) -> dict[str, dict[str, int]]:
    """For each state, the queues that have jobs in it. A key of the wrong type counts as empty."""
    counts: dict[str, dict[str, int]] = {state: {} for state in states}
    # A job is ready only for a moment, and in no listing.
    places = [place for place, state in STATE_OF_PLACE.items() if state in counts and place != "ready"]
    for first in range(0, len(queues), QUEUES_PER_CALL):
        found = session.ask(
            _Counts, "jobs.count", queues=queues[first : first + QUEUES_PER_CALL], places=places
        )
        for place, by_queue in zip(places, found.places, strict=True):
            of_state = counts[STATE_OF_PLACE[place]]
            for name, count in pairs(by_queue):
                of_state[text(name)] = of_state.get(text(name), 0) + int(count)
    return counts
