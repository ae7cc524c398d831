"""Checks what `set_schedule` is given, and serializes its call."""

import hashlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, Literal, TypedDict
from zoneinfo import ZoneInfo

from rq import Callback, Queue, Retry
from rq.job import Job

from rq_delayed.model.cron_text import differences_from_rq_cron
from rq_delayed.model.durations import as_duration, parse_duration
from rq_delayed.model.plans import Bounds
from rq_delayed.model.recurrence import Every, Recurrence, cron_in, milliseconds_of
from rq_delayed.rq_adapter.templates import template_of
from rq_delayed.store.schedules.records import Definition
from rq_delayed.store.schedules.stored import Entry
from rq_delayed_protocol.schedule import OWN_META_KEYS

MAX_NAME_CHARACTERS = 128
MAX_CRON_CHARACTERS = 1024
MAX_CALL_BYTES = 100_000
# A start of "now" is past by the time that it is stored, and still means a run.
JUST_PAST_MILLISECONDS = 5000

Duration = timedelta | float | str
AnyCallback = Callback | Callable[..., Any] | str

_NAME = re.compile(rf"[A-Za-z0-9][-A-Za-z0-9_]{{0,{MAX_NAME_CHARACTERS - 1}}}")
_CALLBACKS = ("on_success", "on_failure", "on_stopped")
_OTHER_NAMES = {"interval": "every", "repeat": "max_runs", "tz": "time_zone", "scheduled_time": "start"}


class ScheduleOptions(TypedDict, total=False):
    """The keyword arguments of `set_schedule`.

    A `Duration` is a `timedelta`, a number of seconds, or text such as "1h30m".
    """

    args: Sequence[Any] | None
    """The function's positional arguments. They can also follow the function, as in `enqueue`."""
    kwargs: Mapping[str, Any] | None
    """The function's keyword arguments."""
    cron: str | None
    """When the schedule fires, as five cron fields, such as `"0 7 * * MON"`. Give this or `every`."""
    time_zone: str | ZoneInfo | timezone | None
    """The time zone in which `cron` is read. The default is UTC."""
    every: Duration | None
    """The time between runs, at least a second. It counts from `start`, or else from the call that set it."""
    start: datetime | None
    """Nothing fires before this time. `every` fires at it, unless it is over 5 s past at the call."""
    end: datetime | None
    """Nothing that is due after this time fires. Like `start`, it needs a time zone."""
    max_runs: int | None
    """The schedule ends after so many runs. Missed, skipped and extra runs don't count."""
    suspend: bool | None
    """Whether the schedule is suspended. If you leave this out, a suspended schedule stays suspended."""
    concurrency_policy: Literal["Allow", "Forbid"] | None
    """With "Forbid", a run is skipped while the previous one has not ended. The default is "Allow"."""
    starting_deadline: Duration | None
    """After an outage, the latest due time fires if it is no older than this. The default is an hour."""
    timeout: Duration | None
    """How long a run may take, or -1 for no limit."""
    retry: Retry | None
    """How a run that fails is retried."""
    result_ttl: Duration | None
    """How long a finished run is kept, or -1 for ever."""
    failure_ttl: Duration | None
    """How long a failed run is kept."""
    ttl: Duration | None
    """How long a run may wait in its queue before it is discarded."""
    at_front: bool | None
    """Whether each run goes to the front of its queue."""
    description: str | None
    """The text that lists and logs show for a run, in place of the function call."""
    meta: Mapping[str, Any] | None
    """Each run's `meta`, to which the timer adds `schedule`, the name, and `due`, an ISO time."""
    on_success: AnyCallback | None
    """RQ's callback for a run that has finished."""
    on_failure: AnyCallback | None
    """RQ's callback for an attempt that has failed."""
    on_stopped: AnyCallback | None
    """RQ's callback for a run that is stopped."""


_KINDS: dict[str, tuple[Any, str]] = {
    "args": (list | tuple, "a list, such as [42]"),
    "kwargs": (Mapping, "a dict"),
    "meta": (Mapping, "a dict"),
    "cron": (str, 'text, such as "0 7 * * MON"'),
    "time_zone": (str | ZoneInfo | timezone, 'a name such as "Europe/Berlin", or a ZoneInfo'),
    "start": (datetime, "a datetime"),
    "end": (datetime, "a datetime"),
    "suspend": (bool, "True or False"),
    "at_front": (bool, "True or False"),
    "retry": (Retry, "an rq.Retry, such as Retry(3)"),
    "description": (str, "text"),
}


@dataclass(frozen=True)
class PreparedSchedule:
    """What `prepare_schedule` returns, for `set_schedules`."""

    name: str
    definition: Definition
    recurrence: Recurrence
    suspend: bool | None

    def entry(self, now: int, *, first_due: int | None = None) -> Entry:
        """`first_due` is for one with no start that has been running elsewhere. It may be long past."""
        recurrence, start = self.recurrence, self.definition.start
        timing = hashlib.blake2s(f"{recurrence.rule} {start}".encode(), digest_size=6).hexdigest()
        if isinstance(recurrence, Every) and start is None:
            recurrence = Every(recurrence.interval, first_due or now)
        begins = start if start and start > now - JUST_PAST_MILLISECONDS else first_due
        is_from_start, after = bool(begins), begins - 1 if begins else now
        return Entry(
            name=self.name,
            definition=self.definition,
            suspend=self.suspend,
            timing=timing,
            rule=recurrence.rule,
            after=after,
            is_from_start=is_from_start,
            next=Bounds.read(self.definition.bounds or "").clip(_first_after(recurrence, after)),
        )


@lru_cache(maxsize=1024)
def _first_after(recurrence: Recurrence, moment: int) -> int:
    return recurrence.after(moment)


def check_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a schedule's name comes first, and is text, not {type(name).__name__}")
    return name


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def prepare(
    queue: Queue, key: str | None, name: str, call: Sequence[Any], options: Mapping[str, Any]
) -> PreparedSchedule:
    if not is_name(check_name(name)):
        raise ValueError(
            f"{name[:200]!r} is not a valid name for a schedule: it starts each run's id, so it takes up to "
            f"{MAX_NAME_CHARACTERS} letters, digits, - and _, of which the first is a letter or a digit"
        )
    try:
        _check_kinds(options)
        given = {option: value for option, value in options.items() if value is not None}
        func, *args = call
        if args and given.setdefault("args", args) is not args:
            raise TypeError("its arguments are given both after the function and as args")
        return _prepare(queue, key, name, func, given)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"schedule {name!r}: {error}") from error


def _check_kinds(options: Mapping[str, Any]) -> None:
    known = ScheduleOptions.__annotations__
    for option, value in options.items():
        if option not in known:
            guess = _OTHER_NAMES.get(option) or next(iter(get_close_matches(option, known, 1)), None)
            advice = f"did you mean {guess}? " if guess else ""
            raise TypeError(f"there is no option {option}: {advice}The function's own go in kwargs={{...}}")
        if value is not None and option in _KINDS and not isinstance(value, _KINDS[option][0]):
            raise TypeError(f"{option} is {_KINDS[option][1]}, not {type(value).__name__}")


def _prepare(queue: Queue, key: str | None, name: str, func: Any, given: dict[str, Any]) -> PreparedSchedule:
    start, end = _moment(given, "start"), _moment(given, "end")
    if start and end and end < start:
        raise ValueError(f"its end, {given['end']}, is before its start, {given['start']}")
    recurrence = _recurrence(given, start)
    max_runs, policy = given.get("max_runs"), given.get("concurrency_policy", "Allow")
    if max_runs is not None and not (type(max_runs) is int and 1 <= max_runs < 10**12):
        raise ValueError(f"max_runs is a whole number, at least 1, or None for no limit, not {max_runs!r}")
    if policy not in ("Allow", "Forbid"):
        raise ValueError(f'concurrency_policy is "Allow" or "Forbid", not {policy!r}')
    deadline = _seconds(given, "starting_deadline", least=0)
    job = _job(queue, func, given)
    check_size(len(job.data))  # before it is compressed, which would take a while
    counts_from_now = isinstance(recurrence, Every) and start is None
    template = template_of(job, name, has_fractions=recurrence.has_fractions or counts_from_now)
    check_size(len(job.data) + len(template["meta"]) + len(job.description or ""))
    definition = Definition(
        bounds=str(Bounds(3600 if deadline is None else deadline, end)),
        start=start,
        max_runs=max_runs,
        forbids_overlap=policy == "Forbid",
        key=key,
        warning=next(differences_from_rq_cron(given["cron"]), None) if "cron" in given else None,
        **template,
    )
    return PreparedSchedule(name, definition, recurrence, given.get("suspend"))


def _recurrence(given: Mapping[str, Any], start: int | None) -> Recurrence:
    if ("cron" in given) == ("every" in given):
        raise ValueError("give either cron or every. For a single run, use enqueue_at")
    if "every" in given:
        if "time_zone" in given:
            raise ValueError("time_zone has no effect on every: for a time of day, use cron")
        if isinstance(given["every"], str) and re.search(r"[*@]", given["every"]):
            raise ValueError(f"every is a duration, and {given['every']!r} goes in cron")
        return Every(_duration("every", given["every"], least=timedelta(seconds=1)), start or 0)
    if len(given["cron"]) > MAX_CRON_CHARACTERS:
        raise ValueError(f"cron is longer than {MAX_CRON_CHARACTERS:,} characters")
    try:
        return cron_in(given["cron"], str(given.get("time_zone", "UTC")))
    except ValueError as error:  # its advice is in the resource's words
        message = re.sub(r"\b(timeZone|every): (\S+)", r'\1="\2"', str(error)).replace(
            "timeZone", "time_zone"
        )
        raise ValueError(message if message.startswith("time_zone") else f"cron: {message}") from None


def _job(queue: Queue, func: Any, given: Mapping[str, Any]) -> Job:
    for own in set(OWN_META_KEYS).intersection(given.get("meta", ())):
        raise ValueError(f"meta: each run gets its own {own}: choose another key")
    if not all(isinstance(keyword, str) for keyword in given.get("kwargs", ())):
        raise TypeError("each key of kwargs is text")
    if not (callable(func) or isinstance(func, str)):
        raise TypeError(
            f"the function, or its dotted path, follows the name, and can't be a {type(func).__name__}"
        )
    callbacks: dict[str, Any] = {
        option: each if isinstance(each, Callback) else Callback(each)
        for option in _CALLBACKS
        if (each := given.get(option))
    }
    job = queue.create_job(
        func,
        given.get("args"),
        dict(given.get("kwargs", {})),
        timeout=_seconds(given, "timeout", least=1, forever=True),
        result_ttl=_seconds(given, "result_ttl", least=0, forever=True),
        failure_ttl=_seconds(given, "failure_ttl", least=1),
        ttl=_seconds(given, "ttl", least=1),
        description=given.get("description"),
        meta=dict(given.get("meta", {})),
        retry=given.get("retry"),
        **callbacks,
    )
    job.enqueue_at_front = given.get("at_front") or None
    path = job.func_name or ""
    is_path = all(part.isidentifier() for part in path.split(".")) and "." in path
    if job.instance is None and (not is_path or path.startswith("__main__.")):
        raise ValueError(
            f"no worker could import {path[:200]!r}: give a function at the top level of a module"
        )
    return job


def check_size(size: int) -> None:
    if size > MAX_CALL_BYTES:
        raise ValueError(
            f"its arguments, meta and description take {size:,} bytes or more, and the limit is "
            f"{MAX_CALL_BYTES:,}: pass an id, and let the job load the rest"
        )


def _moment(given: Mapping[str, Any], option: str) -> int | None:
    moment: datetime | None = given.get(option)
    if moment is None:
        return None
    if moment.utcoffset() is None:
        raise ValueError(f"{option} has no time zone: give one, as in datetime.now(UTC)")
    if not 1971 <= moment.year <= 2200:
        raise ValueError(f"{option} must be in the years 1971 to 2200, and is in {moment.year}")
    return milliseconds_of(moment)


def _duration(option: str, value: object, *, least: timedelta) -> timedelta:
    try:
        value = parse_duration(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"{option}: {error}") from None
    return as_duration(option, value, least=least)


def _seconds(given: Mapping[str, Any], option: str, *, least: int, forever: bool = False) -> int | None:
    value = given.get(option)
    if value is None or (forever and value == -1):
        return value and -1
    return math.ceil(_duration(option, value, least=timedelta(seconds=least)).total_seconds())
