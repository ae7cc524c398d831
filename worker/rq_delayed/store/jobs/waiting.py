"""A queue's waiting jobs: those in the lanes of its keys, in the order of their turns, then RQ's list."""

from typing import Any

from rq_delayed.model import keys
from rq_delayed.model.text import raw, text

LANES_PER_READ = 500


def count(redis: Any, queue: str) -> int:
    return int(redis.llen(raw(keys.queue(queue)))) + count_in_lanes(redis, queue)


def count_in_lanes(redis: Any, queue: str) -> int:
    return int(redis.hget(raw(keys.flow(queue)), "sorted") or 0)


def ids(redis: Any, queue: str, start: int, stop: int) -> list[str]:
    in_lanes = count_in_lanes(redis, queue)
    first = ids_in_lanes(redis, queue, start, stop) if start < in_lanes else []
    return first + ids_on_list(redis, queue, max(0, start - in_lanes), stop - in_lanes)


def ids_on_list(redis: Any, queue: str, start: int, stop: int) -> list[str]:
    return list(map(text, redis.lrange(raw(keys.queue(queue)), start, stop - 1) if start < stop else []))


def ids_in_lanes(redis: Any, queue: str, start: int, stop: int) -> list[str]:
    found: list[str] = []
    first, passed = 0, 0
    while passed < stop and (
        turns := redis.zrange(raw(keys.turns(queue)), first, first + LANES_PER_READ - 1)
    ):
        lanes, reads = [raw(keys.lane(queue, text(key))) for key in turns], redis.pipeline(transaction=False)
        for lane in lanes:
            reads.zcard(lane)
        for lane, size in zip(lanes, reads.execute(), strict=True):
            if passed < stop and passed + size > start:
                reads.zrange(lane, max(0, start - passed), stop - passed - 1)
            passed += size
        found += [text(job_id) for part in reads.execute() for job_id in part]
        first += LANES_PER_READ
    return found
