"""The ids of a queue's jobs in one state, read a few at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from redis import Redis

from rq_delayed.model import keys
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.model.text import raw, text
from rq_delayed.store.jobs import waiting

# Each state, and RQ's name for the key that lists a queue's jobs in it.
STATES = {
    "scheduled": "scheduled",
    "waiting": "queue",
    "running": "wip",
    "deferred": "deferred",
    "finished": "finished",
    "failed": "failed",
    "canceled": "canceled",
}
ENDED = ("finished", "failed", "canceled")
# RQ leaves an expired job's id in these until its next cleaning.
EXPIRING = ("finished", "failed")
IDS_PER_READ = 500
ANY_SCORE = (-math.inf, math.inf)


def key_of(state: str, queue: str) -> bytes:
    return raw(f"{KEY_PREFIX}{STATES[state]}:{queue}")


class Listing(ABC):
    def __init__(self, redis: Redis, state: str, queue: str) -> None:
        self._redis: Any = redis
        self.state, self.queue = state, queue

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def ids(self, start: int, stop: int) -> list[str]:
        """In the order in which they will run, or expire."""

    @abstractmethod
    def walk(self) -> Iterator[list[str]]:
        """All that stay listed meanwhile, each once and in that order, however others come and go."""


class SortedListing(Listing):
    """One of RQ's registries, or a group of the index of failures. A walk keeps to `scores`."""

    def __init__(
        self, redis: Redis, state: str, queue: str, now: float, group: str | None, scores: tuple[float, float]
    ) -> None:
        super().__init__(redis, state, queue)
        self._low, self._high = scores
        self._key = raw(keys.failure_group(queue, group)) if group else key_of(state, queue)
        self._expired_until = now if state in EXPIRING and not group else None

    def count(self) -> int:
        return int(self._redis.zcard(self._key)) - self._expired()

    def ids(self, start: int, stop: int) -> list[str]:
        # A job that is kept for ever may have a negative score, and so rank before the expired ones.
        expired = self._expired()
        kept = self._redis.zcount(self._key, "-inf", "(0") if expired else 0
        spans = ((start, min(stop, kept)), (max(start, kept) + expired, stop + expired))
        return [self._id(each) for a, b in spans if a < b for each in self._redis.zrange(self._key, a, b - 1)]

    def walk(self) -> Iterator[list[str]]:
        last = self._redis.zrevrangebyscore(self._key, self._high, self._low, 0, 1, withscores=True)
        end, seen = [(score, member) for member, score in last], (self._low, b"")
        rank = max(0, self._redis.zcount(self._key, "-inf", f"({self._low!r}") - 1)
        while end and seen != end[0]:
            entries = self._entries(rank, rank + IDS_PER_READ)
            if rank and (not entries or entries[0] > seen):  # earlier ones have left
                rank = max(0, rank - IDS_PER_READ)
                continue
            new = [entry for entry in entries if seen < entry <= end[0]]
            until = self._expired_until
            yield [self._id(member) for score, member in new if until is None or not 0 <= score <= until]
            if len(entries) <= IDS_PER_READ or entries[-1] > end[0]:
                return
            seen, rank = max(seen, entries[-1]), rank + IDS_PER_READ

    def _entries(self, first: int, last: int) -> list[tuple[float, bytes]]:
        """These compare as Redis orders them."""
        found = self._redis.zrange(self._key, first, last, withscores=True)
        return [(score, member) for member, score in found]

    def _id(self, member: bytes) -> str:
        return text(member).rpartition(":")[0] or text(member) if self.state == "running" else text(member)

    def _expired(self) -> int:
        return int(self._redis.zcount(self._key, 0, self._expired_until)) if self._expired_until else 0


class WaitingListing(Listing):
    def __init__(self, redis: Redis, state: str, queue: str) -> None:
        super().__init__(redis, state, queue)
        self._places = waiting.waiting_places(redis, queue)

    def count(self) -> int:
        return sum(place.count() for place in self._places)

    def ids(self, start: int, stop: int) -> list[str]:
        return waiting.ids_in(self._places, start, stop)

    def walk(self) -> Iterator[list[str]]:
        ids = waiting.walk(self._places)
        return (ids[first : first + IDS_PER_READ] for first in range(0, len(ids), IDS_PER_READ))
