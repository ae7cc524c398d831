"""Reads what a person types to say when: a time, or how far from now.

Each function raises ValueError with a message for that person. None guesses: a job that runs early can't be
called back.
"""

import re
from datetime import UTC, datetime, timedelta

from rq_delayed.model.durations import LONGEST, parse_duration

NOW = "now"
# Whoever types 14:30 at 14:30:20, or passes on the output of `date`, means now.
_AS_GOOD_AS_NOW = timedelta(minutes=1)
_EXAMPLE = "2027-01-05T09:00+01:00"

# `fromisoformat` takes more, and misreads it: 14.45 and 14:45.5 as parts of a second, and any character for
# the T, so that 2027-01-05+01:00 is one o'clock.
_DATE = r"\d{4}-?\d\d-?\d\d|\d{4}-?W\d\d(?:-?\d)?"
_CLOCK = r"\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?)?)?"
_OFFSET = r"(?:\+(?:0\d|1[0-4])|-(?:0\d|1[0-2]))(?::?[0-5]\d)?"
_TIME = re.compile(rf"({_DATE})(?:[T ]({_CLOCK}) ?(Z|{_OFFSET})?)?( UTC)?")
_MISREAD = {
    rf"(?:{_DATE})[T ]\d\d?(?:(?::?\d\d)?[.,]\d.*|-\d\d)": "needs colons in its time of day",
    rf"(?:{_DATE}) ?(?:Z|{_OFFSET})": "has no time of day before its offset",
    r"\d\d?[:.]?\d\d(?::\d\d)?(?: ?[AP]M|Z| UTC| ?[-+][\d:]+)?": "has no date",
}
_NOT_SECONDS = {
    r"(?:0?[1-9]|1\d|2[0-3])\.[0-5]\d|0\d[0-5]\d": "a time of day",
    r"20\d\d(?:0[1-9]|1[0-2])[0-3]\d": "a date",
    r"[12]\d{9}(?:\.\d+)?": "a Unix time",
}


def parse_time(text: str, *, needs_offset: bool = False) -> datetime:
    """ISO 8601, or `now`. Without an offset it is local time, as in RQ."""
    written = " ".join(text.upper().split())
    if written == NOW.upper():
        return datetime.now(UTC).astimezone()
    if cause := _first_that_fits(_MISREAD, written):
        raise ValueError(f"{text!r} {cause}: write it like {_EXAMPLE}")
    not_a_time = ValueError(f"{text!r} is not a time: write it like {_EXAMPLE}")
    if not (match := _TIME.fullmatch(written)):
        raise not_a_time
    date, clock, offset, utc = match.groups(default="")
    try:
        moment = datetime.fromisoformat(f"{date}T{clock or '00'}{offset or (utc and 'Z')}")
        first, second = (moment.replace(fold=fold).astimezone() for fold in (0, 1))
    except (ValueError, OverflowError):
        raise not_a_time from None
    if utc and moment.utcoffset():
        raise ValueError(f"{text!r} has two time zones: give the offset or UTC")
    if needs_offset and not moment.tzinfo:
        raise ValueError(f"{text!r} has no time zone: add an offset, like +01:00, or UTC")
    if first != second:
        raise ValueError(
            f"{text!r} is skipped or repeated when the clocks change: add an offset, like +01:00"
        )
    if abs(first - datetime.now(UTC)) > LONGEST:
        raise ValueError(f"{text!r} is more than 100 years away")
    return moment if moment.tzinfo else first


def parse_distance(text: str, *, needs_unit: bool = False) -> timedelta:
    """A duration from now, forward or back, where someone may type a time by mistake.

    `needs_unit` is for a form. On the command line a bare number is seconds, as for `rq`.
    """
    written = text.strip()
    meant = _first_that_fits(_NOT_SECONDS, written)
    if meant or (needs_unit and re.fullmatch(r"[\d.]+", written) and written != "0"):
        doubt = f", and could be {meant}" if meant else ""
        raise ValueError(f"{written!r} has no unit{doubt}: write a duration like 90s, 10m or 1h30m")
    return parse_duration(written)


def parse_due(text: str) -> datetime:
    """For a form's field that takes either. The server's time zone may not be its user's."""
    written = text.strip()
    if written.lower() == NOW or re.search(r".-|:|^\d{8}[Tt ]\d", written):
        return parse_time(written, needs_offset=True)
    if re.fullmatch(r"[\d.,]+", written) and written != "0":
        raise ValueError(
            f"{written!r} could be a duration or a time: add a unit, like 10m, or write it like {_EXAMPLE}"
        )
    return datetime.now(UTC) + parse_distance(written)


def has_passed(due: datetime) -> bool:
    """Whether it is so far back that it may be a slip, such as last year's number."""
    return due < datetime.now(UTC) - _AS_GOOD_AS_NOW


def _first_that_fits(by_pattern: dict[str, str], text: str) -> str | None:
    return next((said for pattern, said in by_pattern.items() if re.fullmatch(pattern, text)), None)
