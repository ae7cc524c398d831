"""A queue's rules, as a resource states them and its timers copy them to Redis."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

from rq_delayed_protocol.records import Limit, Record

RULES_VARIABLE = "RQ_DELAYED_QUEUES_JSON"
"""A JSON list of `QueueRules`, in the timer's environment."""
RULES_GENERATION_VARIABLE = "RQ_DELAYED_QUEUES_GENERATION"
"""The generation of the spec in which they last changed. Of two timers, that with the greater one wins."""

MAX_RULES = 100
"""They reach a pod in one variable, which Linux limits to 128 KiB. So many of the longest take under 70."""
MOST_PER_SECOND = 10_000
MOST_STARTS = 1_000_000
MOST_AT_ONCE = 1_000_000

_UNITS = {"s|sec|second": 1, "m|min|minute": 60, "h|hr|hour": 3600, "d|day": 86400}
RATE_PATTERN = rf"^ *([1-9][0-9]{{0,6}}) */ *([1-9][0-9]{{0,2}})? *({'|'.join(_UNITS)})s? *$"
"""Such as 10/s, 100/min or 50/15m. `ms` is left to `Rate.parse`, which refuses it."""


class Rate(NamedTuple):
    starts: int
    seconds: int

    @classmethod
    def parse(cls, text: str) -> "Rate":
        """Raises ValueError with a message for the user."""
        match = re.match(RATE_PATTERN, text.strip().lower()) if isinstance(text, str) else None
        if not match or re.search(r"[^a-z]((?i:ms)|M) *$", text):
            raise ValueError(
                f"{text!r} is not a rate: write whole starts for a time, like 10/s, 6/m or 50/15m"
            )
        [unit] = (seconds for names, seconds in _UNITS.items() if match[3] in names.split("|"))
        rate = cls(int(match[1]), int(match[2] or 1) * unit)
        if rate.starts > min(MOST_STARTS, MOST_PER_SECOND * rate.seconds):
            raise ValueError(
                f"{text!r} is past the limits: {MOST_PER_SECOND:,}/s, and {MOST_STARTS:,} starts"
            )
        return rate

    def __str__(self) -> str:
        names, unit = next(
            (names, unit) for names, unit in reversed(_UNITS.items()) if self.seconds % unit == 0
        )
        return f"{self.starts}/{self.seconds // unit if self.seconds > unit else ''}{names[0]}"


_RateText = Annotated[str, Limit(max_length=32)]
_AtOnce = Annotated[int, Limit(ge=1, le=MOST_AT_ONCE)]
_DESCRIBED = Record.__pydantic_config__ | {"use_attribute_docstrings": True}


@dataclass(frozen=True, kw_only=True)
class KeyRules(Record):
    __pydantic_config__: ClassVar[Any] = _DESCRIBED

    rate: _RateText | None = None
    """How often the jobs of one key may start, such as `1/s`."""
    concurrency: _AtOnce | None = None
    """How many jobs of one key may run at once. With 1, they run in order."""


@dataclass(frozen=True, kw_only=True)
class QueueRules(Record):
    """One entry of `spec.queues`."""

    __pydantic_config__: ClassVar[Any] = _DESCRIBED

    name: Annotated[str, Limit(max_length=128, pattern=r"^[^\x00-\x1f]+$")]
    """The queue's name. One that no pool lists causes the condition `SpecWarning`."""
    paused: bool = False
    """With `true`, none of the queue's jobs start. Running jobs finish, and producers can still add jobs."""
    rate: _RateText | None = None
    """How often jobs may start, over all pods, as a whole number for a time in lower case: `10/s`, `6/m`,
    `50/15m`, `1000/h` or `5/d`. It can be at most 10,000 a second, and the number at most 1,000,000. By
    default there is no limit."""
    concurrency: _AtOnce | None = None
    """How many of the queue's jobs may run at once, over all pods. By default there is no limit."""
    per_key: KeyRules | None = None
    """The same limits for each key. A key is a label, such as a tenant's id, that a producer gives its
    jobs with `with_key`. Jobs with no key are not limited by this."""
