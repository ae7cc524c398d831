"""A schedule as Redis holds it: see records.lua. Times are milliseconds since the Unix epoch."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import Any, Self

from redis import Redis

from rq_delayed.model import keys
from rq_delayed.model.plans import Bounds, plan
from rq_delayed.model.recurrence import Recurrence, read_rule
from rq_delayed.model.text import raw, text
from rq_delayed.store.jobs.rows import as_time
from rq_delayed.store.replies import read_reply
from rq_delayed.store.scripts import run_script

NAMES_PER_SCRIPT = 200


def given(record: object) -> dict[str, Any]:
    """Its fields for a script, to which null would be true."""
    return {name: value for name, value in vars(record).items() if value is not None and value is not False}


@dataclass(frozen=True, kw_only=True)
class Definition:
    """What only its owner changes."""

    queue: str | None = None
    func: str | None = None
    bounds: str | None = None  # see `Bounds`
    start: int | None = None
    max_runs: int | None = None
    forbids_overlap: bool = False
    key: str | None = None
    ttl: int | None = None
    at_front: bool = False
    fields: list[bytes] = field(default_factory=list)  # of each run's hash
    meta: bytes | None = None  # serialized, and with room for the due time if there are the next two
    due_at: int | None = None
    due_width: int | None = None
    every: str | None = None  # as it was declared
    warning: str | None = None
    problem: str | None = None  # why a declared one is left out. It then has nothing else


@dataclass(frozen=True, kw_only=True)
class State:
    cursor: int = 0  # everything due up to here has been dealt with
    rule: str = ""  # see `read_rule`
    suspended: bool = False
    runs: int = 0
    skipped: int = 0
    missed: int = 0
    last_due: int | None = None
    last_job: str | None = None
    outcome: str | None = None  # of the latest run that has ended
    outcome_due: int | None = None
    outcome_at: str | None = None  # when that run ended, in RQ's text
    problem: str | None = None  # why a timer can't follow its rule
    # For a declared one, by which `choose_group` knows it:
    func: str | None = None
    queue: str | None = None
    file: str | None = None

    @classmethod
    def read(cls, stored: str) -> Self:
        return cls(**{_NAMES[name]: value for name, value in json.loads(stored).items() if name in _NAMES})


_NAMES = {name: name for name in State.__annotations__}
_NAMES |= {
    "lastDue": "last_due",
    "lastJob": "last_job",
    "outcomeDue": "outcome_due",
    "outcomeAt": "outcome_at",
}


@dataclass(frozen=True, kw_only=True)
class Record:
    name: str
    group: str | None = None
    now: int
    stored_state: str = "{}"
    definition: Definition
    last_status: str | None = None  # of the last run's job, while that exists
    last_ended_at: str | None = None
    has_timer: bool = False

    @cached_property
    def state(self) -> State:
        return State.read(self.stored_state)

    @property
    def recurrence(self) -> Recurrence:
        return read_rule(self.state.rule)

    @property
    def bounds(self) -> Bounds:
        return Bounds.read(self.definition.bounds or "0 0")

    @property
    def last_outcome(self) -> str | None:
        return self._last_end[0]

    @property
    def last_ended(self) -> datetime | None:
        """When the run of `last_outcome` ended."""
        return as_time(raw(self._last_end[1] or ""))

    @property
    def _last_end(self) -> tuple[str | None, str | None]:
        if not self.last_status and self.state.outcome_due != self.state.last_due:
            return "unknown", None
        if self.last_status in ("finished", "failed", "stopped", "canceled"):
            return self.last_status, self.last_ended_at
        return self.state.outcome, self.state.outcome_at

    def next_runs(self, most: int) -> list[int]:
        """The first is in the past if it is waiting for a timer."""
        state, recurrence, bounds = self.state, self.recurrence, self.bounds
        if self.definition.max_runs:
            most = min(most, self.definition.max_runs - state.runs)
        if state.suspended or most <= 0:
            return []
        owed = plan(recurrence, bounds, state.cursor, self.now)
        ahead = takewhile(bounds.clip, recurrence.all_after(owed.cursor))
        return list(islice(chain([owed.due] if owed.due else [], ahead), most))


@dataclass(frozen=True)
class _Read:
    read: int
    records: list[Record]


def read_records(
    redis: Redis, names: Sequence[str], group: str | None = None, *, with_calls: bool = False
) -> list[Record]:
    """Leaves out the names that have no schedule."""
    records, first = [], 0
    while first < len(names):
        args = {"names": names[first : first + NAMES_PER_SCRIPT], "with_calls": with_calls}
        reply = run_script(redis, "schedules.read", args | ({"group": group} if group else {}))
        step = read_reply(_Read, reply)
        records += step.records
        first += step.read
    return records


def stored_names(redis: Redis, queue: str | None, prefix: str, *, start: int, most: int) -> list[str]:
    """In their order, from the one at `start` among those with the prefix."""
    client: Any = redis
    key = raw(keys.stored_schedule_names(queue))
    first = start + client.zlexcount(key, "-", b"(" + raw(prefix))
    names = client.zrange(key, first, first + most - 1) if most > 0 else []
    return [name for name in map(text, names) if name.startswith(prefix)]


def count_stored(redis: Redis, queue: str | None, prefix: str) -> int:
    count: Any = redis.zlexcount(raw(keys.stored_schedule_names(queue)), b"[" + raw(prefix), _past(prefix))
    return int(count)


def walk_stored(redis: Redis, queue: str | None, prefix: str, *, with_calls: bool) -> Iterator[list[Record]]:
    """In pages, by name. One that exists all along comes once, whatever is set or deleted meanwhile."""
    client: Any = redis
    key, first = raw(keys.stored_schedule_names(queue)), b"[" + raw(prefix)
    while names := client.zrangebylex(key, first, _past(prefix), 0, NAMES_PER_SCRIPT):
        yield read_records(redis, list(map(text, names)), with_calls=with_calls)
        first = b"(" + names[-1]


def read_declared(redis: Redis) -> list[Record]:
    client: Any = redis
    records = []
    for group in sorted(map(text, client.smembers(keys.SCHEDULE_GROUPS))):
        records += read_records(
            redis, sorted(map(text, client.hkeys(raw(keys.schedule_calls(group))))), group
        )
    return records


def _past(prefix: str) -> bytes:
    return b"(" + raw(prefix) + b"\xff"  # which no name has
