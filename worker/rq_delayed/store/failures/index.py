"""The index of failed jobs, by group. index.lua describes the records."""

import zlib
from base64 import b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from redis import Redis

from rq_delayed.model import keys
from rq_delayed.model.failures import OUT_OF_RETRIES, Failure, classify, in_our_words
from rq_delayed.model.outcomes import ResultType
from rq_delayed.model.text import raw, text
from rq_delayed.store.errors import replies_of
from rq_delayed.store.jobs.rows import Entry, StoredRow, as_time, read_rows
from rq_delayed.store.replies import read_reply
from rq_delayed.store.scripts import run_script
from rq_delayed.store.session import Session

MOST_TRACE_BYTES = 1024 * 1024
ADDED_PER_CALL = QUEUES_PER_CALL = 100
SURVEYED_PER_CALL = 250
OTHERS = "0000000000"  # as in index.lua


@dataclass
class StoredGroup:
    id: str
    function: str
    kind: str
    place: str
    first_version: str
    first: float
    last: float
    size: int
    last_job: str
    last_line: str

    def __post_init__(self) -> None:
        self.kind, self.last_line = in_our_words(self.kind), in_our_words(self.last_line)


@dataclass(frozen=True)
class QueueIndex:
    groups: list[StoredGroup]
    replaced: list[StoredGroup]  # of runs whose job has given its id to another: see replaced.lua
    lacks: int  # at least so many failed jobs are not in it
    stale: int  # and so many in it are failed no more


@dataclass(frozen=True)
class _Indexes:
    indexes: list[QueueIndex]


@dataclass(frozen=True)
class _Survey:
    queues: list[str]
    behind: list[str]


@dataclass(frozen=True)
class _Mended:
    changed: int
    unread: list[str]


def read_indexes(redis: Redis, queues: Sequence[str]) -> dict[str, QueueIndex]:
    found: list[QueueIndex] = []
    while some := queues[len(found) : len(found) + QUEUES_PER_CALL]:
        found += read_reply(_Indexes, run_script(redis, "failures.read_groups", {"queues": some})).indexes
    return dict(zip(queues, found, strict=True))


def read_lines(redis: Redis, entries: Sequence[Entry]) -> dict[Entry, str]:
    """Each job's error as the index has it, or else an empty line."""
    by_queue: dict[str, list[Entry]] = {}
    for entry in entries:
        by_queue.setdefault(entry.queue, []).append(entry)
    reads: Any = redis.pipeline(transaction=False)
    for queue, some in by_queue.items():
        reads.hmget(raw(keys.failures(queue)), [raw(each.id) for each in some])
    return {
        entry: split_entry(stored or b"")[2]
        for some, reply in zip(by_queue.values(), reads.execute(), strict=True)
        for entry, stored in zip(some, reply, strict=True)
    }


def split_entry(entry: bytes) -> tuple[str, bytes, str]:
    """The job's group, its `ended_at` then, and its error's line."""
    group, _, rest = entry.partition(b" ")
    ended_at, _, line = rest.partition(b" ")
    return text(group), ended_at, in_our_words(text(line))


def survey(session: Session, queues: Sequence[str]) -> dict[str, bool]:
    """For each queue that has failures, whether its index needs mending."""
    is_behind: dict[str, bool] = {}
    for first in range(0, len(queues), SURVEYED_PER_CALL):
        found = session.ask(_Survey, "failures.survey", queues=queues[first : first + SURVEYED_PER_CALL])
        is_behind |= dict.fromkeys(found.queues, False) | dict.fromkeys(found.behind, True)
    return is_behind


def mend(session: Session, queue: str, most: int) -> int:
    """Takes one step, and returns how many entries it has changed."""
    step = session.ask(_Mended, "failures.sweep", queue=queue, most=most)
    unread = [Entry(queue, each) for each in step.unread]
    changed, rows = step.changed, list(read_rows(session.redis, "failed", unread))
    failures = [
        {"id": row.id, "ended_at": row.ended_at, "ended": _seconds(row.ended_at)}
        | {"version": row.version, "failure": failure}
        for row, failure in zip(rows, read_failures(session.redis, rows), strict=True)
    ]
    for first in range(0, len(failures), ADDED_PER_CALL):
        some = failures[first : first + ADDED_PER_CALL]
        changed += session.ask(_Mended, "failures.add", queue=queue, failures=some).changed
    return changed


def read_failures(redis: Redis, rows: Sequence[StoredRow]) -> list[Failure]:
    """From what RQ stores, for jobs that the index lacks."""
    reads: Any = redis.pipeline(transaction=False)
    for row in rows:
        reads.xrevrange(raw(keys.results(row.id)), count=1)
        reads.hget(raw(keys.job(row.id)), "exc_info")  # of RQ before 1.12, or on Redis before 5
    replies = iter(replies_of(reads))
    failures = []
    for row, results, old_trace in zip(rows, replies, replies, strict=True):
        trace = trace_in(results[0][1]) if isinstance(results, list) and results else None
        unknown = "No error was stored" if row.created_at else "The job is gone, and only its id is left"
        failures.append(classify(row.function, trace or unpack_trace(old_trace) or unknown))
    return failures


def trace_in(result: Mapping[bytes, bytes]) -> str | None:
    """From an entry of a job's stream of results."""
    if result.get(b"type") == b"%d" % ResultType.MAX_RETRIES_EXCEEDED:
        return OUT_OF_RETRIES
    with suppress(ValueError):
        return unpack_trace(b64decode(result.get(b"exc_string", b"")))
    return None


def unpack_trace(packed: object) -> str | None:
    if isinstance(packed, bytes):
        with suppress(zlib.error):
            return zlib.decompressobj().decompress(packed, MOST_TRACE_BYTES).decode(errors="replace") or None
    return None


def _seconds(stored: bytes) -> float:
    time = as_time(stored)
    return time.timestamp() if time else 0
