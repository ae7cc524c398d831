"""One entry of `spec.schedules`, checked."""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from rq_delayed.durations import parse_duration
from rq_delayed.queue_names import doubt_about_queue
from rq_delayed.timer.schedules.cron_text import differences_from_rq_cron
from rq_delayed.timer.schedules.documents import Ambiguous, Doubtful
from rq_delayed.timer.schedules.recurrence import Cron, Every, Recurrence

MAX_SCHEDULES = 100
MAX_JSON_BYTES = 100_000  # for all together: they reach a pod in one variable, which holds 128 KiB
MAX_DEPTH = 32
MOST_DOUBTS = 5  # in one warning
_SPELL_IT_OUT = "put it in quotes, or write true, false or a plain number"

DEFAULTS: Mapping[str, object] = {
    "name": None,
    "cron": None,
    "every": None,
    "timeZone": "UTC",
    "func": None,
    "args": [],
    "kwargs": {},
    "queue": "default",
    "timeoutSeconds": None,
    "concurrencyPolicy": "Allow",
    "startingDeadlineSeconds": 3600,
    "suspend": False,
}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    name: str
    recurrence: Recurrence
    func: str
    args: list[Any]
    kwargs: dict[str, Any]
    queue: str
    timeout: int | None
    forbid_overlap: bool
    starting_deadline: int
    suspended: bool
    definition: str  # as JSON, with every default filled in
    warning: str | None  # what may not mean what its author thinks

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.definition.encode()).hexdigest()[:16]


def parse_schedule(entry: object) -> Schedule:
    """Raises ValueError with a message for the user."""
    if not isinstance(entry, dict):
        raise ValueError("it must be a mapping with name, func, and cron or every")
    for key in entry:
        if key not in DEFAULTS:
            guesses = get_close_matches(str(key), DEFAULTS, 1)
            hint = f"did you mean {guesses[0]}?" if guesses else f"the keys are {', '.join(DEFAULTS)}"
            raise ValueError(f"unknown key {key!r}: {hint}")
    fields: dict[str, Any] = {**DEFAULTS, **{key: value for key, value in entry.items() if value is not None}}

    def matching(key: str, pattern: str, expected: str) -> str:
        value = fields[key]
        if not (isinstance(value, str) and re.fullmatch(pattern, value)):
            raise ValueError(f"{key} is missing" if value is None else f"{key} must be {expected}")
        return str(value)

    def seconds(key: str, least: int) -> Any:
        if isinstance(fields[key], float) and fields[key].is_integer():  # as Kubernetes takes it
            fields[key] = int(fields[key])
        value = fields[key]
        if value is not None and (type(value) is not int or not least <= value < 2**31):
            raise ValueError(f"{key} must be a whole number of seconds, at least {least}, without quotes")
        return value

    name = matching("name", r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", "up to 63 letters, digits, - and _")
    doubts: list[str] = []
    for key, kind, expected in (("args", list, "a list"), ("kwargs", dict, "a mapping")):
        if not isinstance(fields[key], kind):
            raise ValueError(f"{key} must be {expected}")
        with _about(key):
            doubts += (f"{key}: {doubt}" for doubt in _check_data(fields[key]))
        fields[key] = json.loads(json.dumps(fields[key]))  # a job must not carry our subclasses of str
    if not isinstance(fields["suspend"], bool):
        raise ValueError("suspend must be true or false")
    if fields["timeoutSeconds"] == 0:
        raise ValueError("timeoutSeconds must not be 0: write -1 for no timeout")
    zone = _zone(matching("timeZone", r"\S+", "a zone's name"))
    fields["timeZone"] = zone.key
    recurrence = _recurrence(fields["cron"], fields["every"], zone)
    if fields["cron"] is not None:
        doubts += (f"cron: {difference}" for difference in differences_from_rq_cron(fields["cron"]))
    queue = matching(
        "queue", r"[^\x00-\x1f\ud800-\udfff]{1,128}", "a queue's name, in quotes if it is a number"
    )
    doubts += filter(None, [doubt_about_queue(queue)])
    return Schedule(
        name=name,
        recurrence=recurrence,
        func=matching("func", r"[^\W\d]\w*(\.[^\W\d]\w*)+", "a dotted path, such as shop.jobs.report"),
        args=fields["args"],
        kwargs=fields["kwargs"],
        queue=queue,
        timeout=seconds("timeoutSeconds", -1),
        forbid_overlap=matching("concurrencyPolicy", "Allow|Forbid", "Allow or Forbid") == "Forbid",
        starting_deadline=seconds("startingDeadlineSeconds", 0),
        suspended=fields["suspend"],
        definition=json.dumps(fields, sort_keys=True, ensure_ascii=False, separators=(",", ":")),
        warning="; ".join(doubts[:MOST_DOUBTS]) or None,
    )


def _zone(name: str) -> ZoneInfo:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name)
    for known in available_timezones():
        if known.lower() == name.lower():
            return ZoneInfo(known)
    raise ValueError(f"timeZone {name!r} is unknown: use a name like Europe/Berlin")


def _recurrence(cron: object, every: object, zone: ZoneInfo) -> Recurrence:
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
