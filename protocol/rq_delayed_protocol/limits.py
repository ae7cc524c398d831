"""How much the operator reads from a timer, which runs the user's image and so may answer anything."""

from collections.abc import Callable
from typing import Annotated, Any

from rq_delayed_protocol.records import Limit

MAX_HORIZONS = 64
"""In one request. A timer refuses more, and may be older than its operator, so this can't grow."""

MAX_BYTES = 16 * 2**20
MAX_VALUES = 500_000
MAX_OBJECTS = 50_000
MAX_PROCESSES = 20_000
MAX_ENTRIES = 1000
"""Of queues, schedules, versions and horizons. A resource has at most 512, 100, 100 and 480."""
MAX_NOTES = 100
"""Of warnings, concerns, unserved queues and handed-back jobs."""
MAX_NAME_LENGTH = 1000
MAX_MESSAGE_LENGTH = 1000
MAX_NUMBER = 10**15
"""So that a sum over all queues fits the 64 bits of a number in a status."""


def at_most(entries: int) -> Limit:
    return Limit(max_length=entries, fail_fast=True)


class _Shortened:
    """A message may quote the user's input, of any length. That is no cause to refuse a whole reading."""

    def __get_pydantic_core_schema__(self, source: Any, schema_of: Callable[[Any], Any]) -> Any:
        shorten = {"type": "no-info", "function": lambda message: message[:MAX_MESSAGE_LENGTH]}
        return {"type": "function-after", "function": shorten, "schema": schema_of(source)}


Count = Annotated[int, Limit(ge=0, le=MAX_NUMBER)]
Bytes = Annotated[int, Limit(ge=0, le=2**64)]
Seconds = Annotated[float, Limit(ge=0, le=MAX_NUMBER)]
Elapsed = Annotated[float, Limit(ge=-MAX_NUMBER, le=MAX_NUMBER)]
"""Seconds between two times by Redis's clock, which a failover can set back."""
Time = Annotated[float, Limit(ge=0, le=10**11)]
"""Seconds since 1970, or since another date: within the years that a date can have."""
Name = Annotated[str, Limit(max_length=MAX_NAME_LENGTH)]
Reason = Annotated[str, Limit(max_length=64, pattern=r"^[A-Z][A-Za-z0-9]*$")]
Message = Annotated[str, _Shortened()]


def as_name(stored: bytes) -> str:
    """Any client of Redis can choose a name. One that is too long, or no UTF-8, must not spoil a reading."""
    return stored[:MAX_NAME_LENGTH].decode(errors="backslashreplace")[:MAX_NAME_LENGTH]
