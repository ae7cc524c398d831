"""Where jobs are, as places.lua tells it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rq_delayed.model.text import pairs
from rq_delayed.store.session import Session

QUEUES_PER_CALL = 100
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
    queues: list[list[Any]]


def locate(
    session: Session, job_id: str, fields: Sequence[bytes] = (), most_bytes: int = 0
) -> Location | None:
    found = session.ask(Location, "jobs.locate", id=job_id, fields=fields, most_bytes=most_bytes)
    return found if found.queue else None


def count_by_state(session: Session, queues: Sequence[str]) -> dict[str, dict[str, int]]:
    """A key of the wrong type counts as empty."""
    counts = {queue: dict.fromkeys(STATE_OF_PLACE.values(), 0) for queue in queues}
    for first in range(0, len(queues), QUEUES_PER_CALL):
        some = queues[first : first + QUEUES_PER_CALL]
        for queue, by_place in zip(some, session.ask(_Counts, "jobs.count", queues=some).queues, strict=True):
            counts[queue] = dict.fromkeys(counts[queue], 0)
            for place, count in pairs(by_place):
                if place != b"ready":  # on its way for a moment, and in no listing
                    counts[queue][STATE_OF_PLACE[place.decode()]] += int(count)
    return counts
