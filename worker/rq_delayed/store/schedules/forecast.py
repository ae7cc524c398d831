"""The runs that schedules have coming. However many there are, only some hundreds are read."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from redis import Redis

from rq_delayed.model import keys
from rq_delayed.model.recurrence import moment_of
from rq_delayed.model.text import raw, text
from rq_delayed.store.errors import replies_of
from rq_delayed.store.schedules.records import Record, read_records

MOST_READ = 200


@dataclass(frozen=True, kw_only=True)
class NextRun:
    schedule: str
    queue: str
    time: datetime


@dataclass(frozen=True, kw_only=True)
class Forecast:
    more_within: list[int]
    """By horizon, the runs that a reading of the load lacks: all but a stored schedule's first."""
    is_exact: bool
    next_run: NextRun | None


@dataclass(frozen=True)
class _Drawn:
    record: Record
    first: int  # its next due time, which is past if it waits for a timer
    weight: float  # how many schedules it stands for


def read_forecast(
    redis: Redis, queues: Collection[str], with_stored: Sequence[str], now: float, horizons: Sequence[float]
) -> Forecast:
    """Of the schedules on `queues`. Only those `with_stored` have any that the app has stored."""
    untils = [int(1000 * (now + horizon)) for horizon in horizons]
    drawn = list(_draw(redis, with_stored, max(untils, default=0)))
    ours = [
        each
        for each in drawn
        if each.record.definition.queue in queues and (each.record.has_timer or not each.record.group)
    ]
    totals = [0.0] * len(untils)
    for each in ours if untils else ():
        counted = 0 if each.record.group else 1
        with suppress(ValueError):  # a timing that this machine can't follow
            for place, runs in enumerate(_runs(each, int(1000 * now), untils)):
                if runs > counted:
                    totals[place] += each.weight * (runs - counted)
    next_runs = (
        NextRun(
            schedule=each.record.name, queue=each.record.definition.queue or "", time=moment_of(each.first)
        )
        for each in sorted(ours, key=lambda each: each.first)
    )
    return Forecast(
        more_within=list(map(round, totals)),
        is_exact=all(each.weight == 1 for each in drawn),
        next_run=next(next_runs, None),
    )


def _runs(drawn: _Drawn, now: int, untils: Sequence[int]) -> list[int]:
    record, end = drawn.record, drawn.record.bounds.end
    ends = [min(until, end) for until in untils] if end else untils
    # All the due times that have passed make one run.
    owed = drawn.first <= now
    runs = [owed + count for count in record.recurrence.counts(max(now, drawn.first - 1), ends)]
    most = record.definition.max_runs
    return [min(each, most - record.state.runs) for each in runs] if most else runs


def _draw(redis: Any, queues: Sequence[str], until: int) -> Iterator[_Drawn]:
    groups = sorted(map(text, redis.smembers(keys.SCHEDULE_GROUPS)))
    sets: dict[bytes, str | None] = {raw(keys.stored_schedule_times(queue)): None for queue in queues}
    sets |= {raw(keys.schedule_times(group)): group for group in groups}
    reads = redis.pipeline(transaction=False)
    for key, group in sets.items():
        reads.zcount(key, "-inf", "+inf" if group else until)
    # One is read even if none is due so soon, as it may be the next.
    sizes = {
        key: size or 1 for key, size in zip(sets, replies_of(reads), strict=True) if isinstance(size, int)
    }

    asked, left = list[tuple[str | None, float]](), MOST_READ
    for done, (key, size) in enumerate(sorted(sizes.items(), key=lambda each: each[1])):
        share = min(size, max(2, left // (len(sizes) - done)))
        left -= share
        for first, last, weight in _ranks(size, share):
            reads.zrange(key, first, last, withscores=True)
            asked.append((sets[key], weight))
    found: dict[str | None, dict[str, tuple[int, float]]] = {}
    for (group, weight), members in zip(asked, replies_of(reads), strict=True):
        for name, score in members if isinstance(members, list) else ():
            found.setdefault(group, {})[text(name)] = int(score), weight
    for group, names in found.items():
        yield from (_Drawn(each, *names[each.name]) for each in read_records(redis, list(names), group))


def _ranks(size: int, share: int) -> list[tuple[int, int, float]]:
    """The soonest, among which are the most frequent, and an even sample of the rest, with their weights."""
    if share >= size:
        return [(0, size - 1, 1)]
    soonest = share // 2
    step = (size - soonest) / (share - soonest)
    sample = (soonest + int((number + 0.5) * step) for number in range(share - soonest))
    return [(0, soonest - 1, 1), *((rank, rank, step) for rank in sample)]
