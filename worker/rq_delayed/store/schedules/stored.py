"""Sets, suspends and deletes the schedules that the app stores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from redis import Redis

from rq_delayed.store.replies import read_reply
from rq_delayed.store.schedules.planning import Asking, Plans, with_plans
from rq_delayed.store.schedules.records import Definition, Record, given
from rq_delayed.store.scripts import run_script

ENTRIES_PER_SCRIPT, BYTES_PER_SCRIPT = 150, 256 * 1024
SCRIPTS_PER_ROUND_TRIP = 70

Action = Literal["suspend", "resume", "delete"]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Times are milliseconds since the Unix epoch."""

    name: str
    definition: Definition
    suspend: bool | None  # None leaves it as it is
    timing: str  # while this stays, the rest is ignored
    rule: str
    after: int  # nothing up to here fires
    is_from_start: bool  # `after` holds even if it is past
    next: int | None

    def for_script(self) -> dict[str, Any]:
        suspend = {} if self.suspend is None else {"suspend": self.suspend}
        return given(self) | suspend | {"definition": given(self.definition)}


@dataclass(frozen=True, kw_only=True)
class _Set(Asking):
    state: str
    last_status: str | None


@dataclass(frozen=True, kw_only=True)
class _Changed(Asking):
    was_found: bool


def set_one(redis: Redis, entry: Entry) -> Record:
    reply = with_plans(partial(_set, redis, [entry]))
    return Record(
        name=entry.name,
        now=reply.now,
        stored_state=reply.state,
        definition=entry.definition,
        last_status=reply.last_status,
    )


def set_many(redis: Redis, entries: Sequence[Entry]) -> None:
    parts = list(_parts(entries))
    for first in range(0, len(parts), SCRIPTS_PER_ROUND_TRIP):
        sent = parts[first : first + SCRIPTS_PER_ROUND_TRIP]
        pipeline: Any = redis.pipeline(transaction=False)
        for part in sent:
            run_script(pipeline, "schedules.set", {"entries": [each.for_script() for each in part]})
        for part, reply in zip(sent, pipeline.execute(), strict=True):
            with_plans(partial(_set, redis, part), read_reply(_Set, reply))


def change(redis: Redis, name: str, action: Action) -> bool:
    """Returns whether there was such a schedule."""

    def call(plans: Plans) -> _Changed:
        args = {"name": name, "action": action, "plans": plans}
        return read_reply(_Changed, run_script(redis, "schedules.change", args))

    return with_plans(call).was_found


def _set(redis: Redis, entries: Sequence[Entry], plans: Plans) -> _Set:
    args = {"entries": [each.for_script() for each in entries], "plans": plans}
    return read_reply(_Set, run_script(redis, "schedules.set", args))


def _parts(entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """Each is too small to hold Redis up."""
    first = size = 0
    for end, entry in enumerate(entries, 1):
        size += sum(map(len, entry.definition.fields)) + len(entry.definition.meta or b"")
        if end - first == ENTRIES_PER_SCRIPT or size >= BYTES_PER_SCRIPT or end == len(entries):
            yield entries[first:end]
            first, size = end, 0
