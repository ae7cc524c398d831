"""One entry of `spec.schedules`, checked."""

import hashlib
import json
import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from rq_delayed.model.cron_text import differences_from_rq_cron
from rq_delayed.model.durations import parse_duration
from rq_delayed.model.queue_names import doubt_about_queue
from rq_delayed.model.recurrence import Cron, Every, Recurrence, zone_named
from rq_delayed.timer.schedules.documents import Ambiguous, Doubtful
from rq_delayed.timer.schedules.options import OPTIONS, not_as_expected, read_options
from rq_delayed_protocol.records import Record, camel_case
from rq_delayed_protocol.schedule import MAX_JSON_BYTES, OWN_META_KEYS, ScheduleSpec

MAX_DEPTH = 32
MOST_DOUBTS = 5  # in one warning
_SPELL_IT_OUT = "put it in quotes, or write true, false or a plain number"
# The digests that are stored with cursors have these even when they are not set.
_ALWAYS_IN_DEFINITION = ("cron", "every", "timeoutSeconds")
_NOT_STORED_WITH_THE_CURSOR = (
    *("retry", "resultTTLSeconds", "failureTTLSeconds", "description", "meta"),
    *("onSuccess", "onFailure", "onStopped"),
)
# What the timer asks of some texts beyond their schema.
_PATTERNS = {
    "timeZone": r"\S+",
    **dict.fromkeys(("func", "onSuccess", "onFailure", "onStopped"), r"[^\W\d]\w*(\.[^\W\d]\w*)+"),
    "description": r"[^\ud800-\udfff]+",
    "queue": r"[^\x00-\x1f\ud800-\udfff]+",
}


@dataclass(frozen=True, kw_only=True)
class Schedule(ScheduleSpec):
    recurrence: Recurrence
    warning: str | None  # what may not mean what its author thinks

    @property
    def definition(self) -> str:
        """As JSON, with every default filled in."""
        return self._as_json(without=())

    @property
    def digest(self) -> str:
        """Tells timers whose schedules differ in any way."""
        return _digest(self.definition)

    @property
    def cursor_digest(self) -> str:
        """Stored with the cursor. While it stays, so does the timing."""
        return _digest(self._as_json(without=_NOT_STORED_WITH_THE_CURSOR))

    def _as_json(self, *, without: Collection[str]) -> str:
        values = {key: getattr(self, each.attribute) for key, each in OPTIONS.items() if key not in without}
        kept = {
            key: value for key, value in values.items() if value is not None or key in _ALWAYS_IN_DEFINITION
        }
        return json.dumps(
            kept, sort_keys=True, ensure_ascii=False, separators=(",", ":"), default=_set_fields
        )


def _set_fields(record: Record) -> dict[str, Any]:
    return {camel_case(name): value for name, value in vars(record).items() if value is not None}


def _digest(definition: str) -> str:
    return hashlib.sha256(definition.encode()).hexdigest()[:16]


def parse_schedule(entry: object) -> Schedule:
    """Raises ValueError with a message for the user."""
    spec = read_options(entry)
    for key, pattern in _PATTERNS.items():
        value = getattr(spec, OPTIONS[key].attribute)
        if value is not None and not re.fullmatch(pattern, value):
            raise not_as_expected(key)
    doubts: list[str] = []
    checked: dict[str, Any] = {}
    for key, data in (("args", spec.args), ("kwargs", spec.kwargs), ("meta", spec.meta)):
        with _about(key):
            doubts += (f"{key}: {doubt}" for doubt in _check_data(data))
        checked[key] = json.loads(json.dumps(data))  # a job must not carry our subclasses of str
    if spec.timeout_seconds == 0:
        raise ValueError("timeoutSeconds must not be 0: write -1 for no timeout")
    for key in OWN_META_KEYS:
        if key in (spec.meta or {}):
            raise ValueError(f"meta: the timer sets {key}: choose another key")
    if spec.retry and len(spec.retry.interval_seconds or ()) > spec.retry.max:  # RQ would skip the first ones
        raise ValueError("retry.intervalSeconds has more entries than max allows retries")
    zone = zone_named(spec.time_zone or "UTC")
    checked["time_zone"] = zone.key
    recurrence = _recurrence_of(spec.cron, spec.every, zone)
    if spec.cron is not None:
        doubts += (f"cron: {difference}" for difference in differences_from_rq_cron(spec.cron))
    doubts += filter(None, [doubt_about_queue(spec.queue)])
    return Schedule(
        **vars(spec) | checked, recurrence=recurrence, warning="; ".join(doubts[:MOST_DOUBTS]) or None
    )


def _recurrence_of(cron: object, every: object, zone: ZoneInfo) -> Recurrence:
    if (cron is None) == (every is None):
        raise ValueError("give either cron or every")
    if not isinstance(every if cron is None else cron, str | int | float):
        raise ValueError("cron and every must be text")
    if cron is not None:
        with _about("cron"):
            return Cron(str(cron), zone)
    if zone.key != "UTC":
        raise ValueError("timeZone has no effect on every, which counts from the Unix epoch: use cron")
    with _about("every"):
        if re.search(r"[*@]", str(every)):
            raise ValueError(f"{every!r} is not a duration like 90s or 1h30m: cron text goes under cron")
        return Every(parse_duration(str(every)))


def _check_data(data: object) -> Iterator[str]:
    """Yields warnings. Walks with a budget, because a few YAML aliases can stand for billions of values."""
    pending, budget = [(data, 0)], MAX_JSON_BYTES
    while pending:
        value, depth = pending.pop()
        budget -= 1 + (len(value) if isinstance(value, str) else 0)
        if budget < 0 or depth > MAX_DEPTH:
            raise ValueError(f"the limits are {MAX_JSON_BYTES:,} bytes and {MAX_DEPTH} levels")
        if isinstance(value, dict):
            if not all(isinstance(key, str) for key in value):
                raise ValueError("each key must be text: put it in quotes")
            for key, item in value.items():
                if item is None and re.search("[:=]", key):
                    yield f"{key[:50]!r} is a key with no value: write key: value, with the space"
                pending += ((key if isinstance(key, Ambiguous) else str(key), depth + 1), (item, depth + 1))
        elif isinstance(value, list):
            pending += ((item, depth + 1) for item in value)
        elif isinstance(value, Ambiguous):
            raise ValueError(f"{value} is ambiguous: {_SPELL_IT_OUT}")
        elif isinstance(value, Doubtful):
            yield f"{value[:50]} is text here and not to kubectl: {_SPELL_IT_OUT}"
        elif isinstance(value, str) and (half := re.search(r"[\ud800-\udfff]", value)):
            raise ValueError(f"{half[0]!r} is half of a character")
        elif not isinstance(value, str | int | None) and not (
            isinstance(value, float) and math.isfinite(value)
        ):
            raise ValueError(f"{value!r} is not text, a number, true, false, null, a list or a mapping")


@contextmanager
def _about(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from error
