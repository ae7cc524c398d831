"""Lists a queue's waiting jobs, from each place in places.lua where such a job can be."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from rq_delayed.model import keys
from rq_delayed.model.text import raw, text
from rq_delayed.store.errors import replies_of

IDS_PER_READ = 500


@dataclass
class Place(ABC):
    redis: Any
    queue: str

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def ids(self, start: int, stop: int) -> list[str]:
        """In the order in which they will start."""

    @abstractmethod
    def walk(self) -> list[str]:
        """All that stay here meanwhile, however others come and go."""


@dataclass
class _List(Place):
    key: bytes

    def count(self) -> int:
        return int(self.redis.llen(self.key))

    def ids(self, start: int, stop: int) -> list[str]:
        return list(map(text, self.redis.lrange(self.key, start, stop - 1)))

    def walk(self) -> list[str]:
        # Ids leave at the head, so reading from the end skips none. Reads overlap: ids may join at the head.
        ends = range(self.count(), 0, -IDS_PER_READ)
        parts = [self.ids(max(0, stop - IDS_PER_READ), stop + IDS_PER_READ) for stop in ends]
        return list(chain.from_iterable(reversed(parts)))


class Lanes(Place):
    """In the order of their keys' turns."""

    def count(self) -> int:
        return int(self.redis.hget(raw(keys.flow(self.queue)), "sorted") or 0)

    def ids(self, start: int, stop: int) -> list[str]:
        found: list[str] = []
        first, passed, turns = 0, 0, raw(keys.turns(self.queue))
        while passed < stop and (names := self.redis.zrange(turns, first, first + IDS_PER_READ - 1)):
            lanes, reads = list(map(self._lane, names)), self.redis.pipeline(transaction=False)
            for lane in lanes:
                reads.zcard(lane)
            for lane, size in zip(lanes, reads.execute(), strict=True):
                if passed < stop and passed + size > start:
                    reads.zrange(lane, max(0, start - passed), min(size, stop - passed) - 1)
                passed += size
            found += [text(job_id) for part in reads.execute() for job_id in part]
            first += IDS_PER_READ
        return found

    def walk(self) -> list[str]:
        turns = self.redis.zscan_iter(raw(keys.turns(self.queue)), count=IDS_PER_READ)
        lanes, step = [self._lane(key) for key, _ in turns], IDS_PER_READ // 10
        return [
            each for first in range(0, len(lanes), step) for each in self._walk(lanes[first : first + step])
        ]

    def _lane(self, key: bytes) -> bytes:
        return raw(keys.lane(self.queue, text(key)))

    def _walk(self, lanes: list[bytes]) -> Iterator[str]:
        pending = dict.fromkeys(lanes, "-inf")  # where each goes on
        while pending:
            reads = self.redis.pipeline(transaction=False)
            for lane, after in pending.items():
                reads.zrangebyscore(lane, after, "+inf", 0, IDS_PER_READ, withscores=True)
            found = dict(zip(pending, reads.execute(), strict=True))
            yield from (text(job_id) for entries in found.values() for job_id, _ in entries)
            pending = {
                lane: f"({entries[-1][1]:.0f}"  # positions are whole, and unique
                for lane, entries in found.items()
                if len(entries) == IDS_PER_READ
            }


class _Limiter(Place):
    """One of RQ's rate limits may have jobs of any queue, and only each job says which. So all are read."""

    def count(self) -> int:
        return len(self._all)

    def ids(self, start: int, stop: int) -> list[str]:
        return self._all[start:stop]

    def walk(self) -> list[str]:
        return self._read()

    @cached_property
    def _all(self) -> list[str]:
        return self._read()

    def _read(self) -> list[str]:
        limits = sorted(set(map(text, self.redis.sscan_iter(keys.RATE_LIMITS, count=IDS_PER_READ))))
        reads, found = self.redis.pipeline(transaction=False), []
        for limit in limits:
            reads.zscan(raw(keys.rate_limited(limit)), count=IDS_PER_READ)
        for limit, step in zip(limits, replies_of(reads), strict=True):
            cursor, entries = (0, []) if isinstance(step, Exception) else step
            while cursor:
                cursor, more = self.redis.zscan(raw(keys.rate_limited(limit)), cursor, count=IDS_PER_READ)
                entries += more
            found += [(since, text(job_id)) for job_id, since in entries]
        ids = [job_id for _, job_id in sorted(set(found))]
        for job_id in ids:
            reads.hget(raw(keys.job(job_id)), "origin")
        origins = zip(ids, replies_of(reads), strict=True)
        return [job_id for job_id, origin in origins if origin in (self.queue, raw(self.queue))]


def queued_places(redis: Any, queue: str) -> list[Place]:
    """Where jobs wait that RQ would have on its list, in the order in which they are taken."""
    suspects, on_list = raw(keys.suspects(queue)), raw(keys.queue(queue))
    return [_List(redis, queue, suspects), Lanes(redis, queue), _List(redis, queue, on_list)]


def waiting_places(redis: Any, queue: str) -> list[Place]:
    return [*queued_places(redis, queue), _Limiter(redis, queue)]


def ids_in(places: list[Place], start: int, stop: int) -> list[str]:
    found: list[str] = []
    for place in places:
        size = place.count() if stop > 0 else 0
        if max(0, start) < min(size, stop):
            found += place.ids(max(0, start), min(size, stop))
        start, stop = start - size, stop - size
    return found


def walk(places: list[Place]) -> list[str]:
    """Jobs move from each place to those before it, so reading the last first skips none."""
    parts = [place.walk() for place in reversed(places)]
    return list(dict.fromkeys(chain.from_iterable(reversed(parts))))
