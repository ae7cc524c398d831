"""How an attempt ended, as a value. It is checked when it is made, so that Redis has nothing to refuse."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from operator import attrgetter
from typing import Any

FOREVER = -1
# Redis refuses an expiry that overflows its clock.
LONGEST_SECONDS = 100 * 365 * 86400
# Redis drops a connection that sends a value of over 512 MiB.
MAX_STORED_BYTES = 256 * 1024 * 1024


class Kind(StrEnum):
    FINISHED = "finished"
    REPEATED = "repeated"  # finished, and runs again
    FAILED = "failed"
    RETRIED = "retried"  # failed, and runs again
    SNOOZED = "snoozed"  # neither, and runs again
    STOPPED = "stopped"
    MISSING_CODE = "missing_code"  # never ran, and waits for a worker that can import it


RUN_AGAIN = (Kind.REPEATED, Kind.RETRIED, Kind.SNOOZED)


class ResultType(IntEnum):
    """RQ's numbers."""

    SUCCESSFUL = 1
    FAILED = 2
    RETRIED = 4
    MAX_RETRIES_EXCEEDED = 5


@dataclass(slots=True)
class Result:
    """An entry for the job's stream of results."""

    type: ResultType
    payload: bytes | None  # the return value or the traceback, encoded as RQ stores it
    keep: int | None  # seconds, or FOREVER; None leaves the stream's expiry as it is

    def __post_init__(self) -> None:
        if self.payload:
            check_size("result", len(self.payload))
        _check_keep(self.keep)


@dataclass(slots=True, kw_only=True)
class Outcome:
    kind: Kind
    ended: float  # by Redis's clock
    # Seconds for which the job is kept and listed in its registry, or FOREVER. 0 deletes it, unless it
    # runs again. With None it is not listed, and doesn't expire.
    keep: int | None = None
    result: Result | None = None
    fields: Mapping[bytes, bytes] = field(default_factory=dict)  # what changes in the job's hash
    delay: float = 0  # until it runs again
    at_front: bool = False
    hold: str | None = None  # what else waits for that long: its key, or its queue
    error: str | None = None  # the traceback, of a failure that counts against the worker's version
    trace: str | None = None  # of any failure, for people
    lacks_code: bool = False  # this worker could not import the job
    # Written as far as Redis allows, and never rejected.
    is_last_resort: bool = False
    # RQ's own writes, in place of all the above: see rq_adapter/fence.py.
    commands: Sequence[Sequence[bytes]] = ()

    def __post_init__(self) -> None:
        _check_keep(self.keep)
        if not 0 <= self.delay <= LONGEST_SECONDS:
            raise ValueError(f"{self.delay!r} is no delay")
        for name, value in self.fields.items():
            check_size(name, len(value))
        for command in self.commands:
            check_size("result", max(map(len, command)))

    def as_plain(self) -> tuple[object, ...]:
        """For another process, in built-in types."""
        result = self.result and (int(self.result.type), self.result.payload, self.result.keep)
        return f"{self.kind}", result, _others_of(self)

    @classmethod
    def from_plain(cls, plain: tuple[Any, ...]) -> "Outcome":
        kind, result, others = plain
        result = result and Result(ResultType(result[0]), *result[1:])
        return cls(kind=Kind(kind), result=result, **dict(zip(_OTHERS, others, strict=True)))

    @property
    def status(self) -> str:
        """RQ's word for the job once this is recorded."""
        if self.kind in RUN_AGAIN:
            return "scheduled" if self.delay else "queued"
        return "scheduled" if self.kind is Kind.MISSING_CODE else self.kind.value


_OTHERS = [each.name for each in dataclasses.fields(Outcome) if each.name not in ("kind", "result")]
_others_of = attrgetter(*_OTHERS)


def check_size(what: str | bytes, size: int) -> None:
    if size > MAX_STORED_BYTES:
        name = what.decode() if isinstance(what, bytes) else what
        raise ValueError(
            f"the job's {name} is too large: {size:,} bytes as stored, and the limit is {MAX_STORED_BYTES:,}"
        )


def _check_keep(keep: int | None) -> None:
    if keep is not None and not (isinstance(keep, int) and FOREVER <= keep <= LONGEST_SECONDS):
        raise ValueError(f"{keep!r} is no time to keep a job for")


def as_seconds(name: str, value: object) -> float:
    """Reads a job's setting, to which users can assign anything."""
    try:
        seconds = float(value)  # type: ignore[arg-type]
    except OverflowError:
        seconds = math.inf
    except (TypeError, ValueError):
        seconds = math.nan
    if math.isnan(seconds):
        raise ValueError(f"the job's {name} is {value!r}, which is no number of seconds")
    return seconds


def as_ttl(name: str, value: object) -> int:
    seconds = value if type(value) is int else as_seconds(name, value)
    return math.ceil(seconds) if 0 <= seconds <= LONGEST_SECONDS else FOREVER


def as_delay(name: str, value: object) -> float:
    return min(max(as_seconds(name, value), 0), LONGEST_SECONDS)
