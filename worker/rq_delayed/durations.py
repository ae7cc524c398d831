"""Reads durations and times as people type them."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

LONGEST = timedelta(days=36500)

_UNITS: dict[str, Decimal | int] = {
    "ms millisecond milliseconds": Decimal("0.001"),
    "s sec secs second seconds": 1,
    "m min mins minute minutes": 60,
    "h hr hrs hour hours": 3600,
    "d day days": 86400,
    "w week weeks": 7 * 86400,
}
_SECONDS_IN = {name: seconds for names, seconds in _UNITS.items() for name in names.split()}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
_PART = re.compile(rf"\s*({_NUMBER})\s*([a-z]+)\s*")


def parse_duration(text: str) -> timedelta:
    """A bare number is seconds. Raises ValueError with a message for the user."""
    written = text.strip()
    advice = "write it like 90, 90s, 1.5h or 1h30m (units: ms, s, m, h, d, w)"
    if len(written) > 100:
        raise ValueError(f"the duration is too long to read: {advice}")
    if re.fullmatch(rf"(?:{_NUMBER})\s*M", written):
        raise ValueError(f"{written!r} could be minutes or months: write m for minutes, or use days")
    lowered = f"{written}s" if re.fullmatch(_NUMBER, written) else written.lower()
    parts = _PART.findall(lowered)
    if not parts or _PART.sub("", lowered) or any(unit not in _SECONDS_IN for _, unit in parts):
        raise ValueError(f"{written!r} is not a duration: {advice}")
    seconds = sum(Decimal(number) * _SECONDS_IN[unit] for number, unit in parts)
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"{written!r} is longer than 100 years")
    return timedelta(microseconds=int(seconds * 1_000_000))


def parse_time(text: str, *, needs_offset: bool = False) -> datetime:
    try:
        moment = datetime.fromisoformat(" ".join(text.upper().split()).removesuffix(" UTC").strip())
        if text.strip().upper().endswith(" UTC") and not moment.tzinfo:
            moment = moment.replace(tzinfo=UTC)
        # Without an offset it is local time, as in RQ.
        first, second = (moment.replace(fold=fold).astimezone() for fold in (0, 1))
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time: write it like 2027-01-05T09:00+01:00") from None
    if needs_offset and not moment.tzinfo:
        raise ValueError(f"{text!r} has no time zone: add an offset, like +01:00, or UTC")
    if first != second:
        raise ValueError(
            f"{text!r} is skipped or repeated when the clocks change: add an offset, like +01:00"
        )
    if abs(first - datetime.now(UTC)) > LONGEST:
        raise ValueError(f"{text!r} is more than 100 years away")
    return moment if moment.tzinfo else first


def as_duration(what: str, value: object, *, least: timedelta | None = timedelta(0)) -> timedelta:
    """For an argument of the Python API, which takes a timedelta or a number of seconds."""
    if isinstance(value, bool) or not isinstance(value, timedelta | int | float):
        raise TypeError(f"{what} is a timedelta or a number of seconds, not {value!r}")
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not abs(seconds) <= LONGEST.total_seconds():
        raise ValueError(f"{what} must be within 100 years, and is {value!r}")
    if least is not None and seconds < least.total_seconds():
        raise ValueError(f"{what} must be at least {least.total_seconds():g} s, and is {seconds:g} s")
    return timedelta(seconds=seconds)
