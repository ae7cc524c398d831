"""Reads durations as people type them."""

import re
from datetime import timedelta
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
_MINUTES_BY_THEIR_PLACE = re.compile(r"h[a-z]*[\d\s.]+m|m[\d\s.]+s", re.IGNORECASE)


def parse_duration(text: str) -> timedelta:
    """A bare number is seconds. Raises ValueError with a message for the user."""
    written = text.strip()
    advice = "write it like 90s, 1.5h or 1h30m (units: ms, s, m, h, d, w)"
    if len(written) > 100:
        raise ValueError(f"the duration is too long to read: {advice}")
    # A capital M is plainly minutes only beside hours or seconds, as in 1H 30M.
    if re.search(r"[\d\s]M(?![A-Za-z])", written) and not _MINUTES_BY_THEIR_PLACE.search(written):
        raise ValueError(f"{written!r} could be minutes or months: write m for minutes, or use days")
    lowered = f"{written}s" if re.fullmatch(_NUMBER, written) else written.lower()
    parts = _PART.findall(lowered)
    if not parts or _PART.sub("", lowered) or any(unit not in _SECONDS_IN for _, unit in parts):
        raise ValueError(f"{written!r} is not a duration: {advice}")
    seconds = sum(Decimal(number) * _SECONDS_IN[unit] for number, unit in parts)
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"{written!r} is longer than 100 years")
    return timedelta(microseconds=int(seconds * 1_000_000))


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


def duration_text(duration: timedelta) -> str:
    """As `parse_duration` reads it, such as 1h30m."""
    left, parts = duration // timedelta(milliseconds=1), []
    for unit in ("d", "h", "m", "s", "ms"):
        count, left = divmod(left, int(_SECONDS_IN[unit] * 1000))
        parts.append(f"{count}{unit}" if count else "")
    return "".join(parts) or "0s"
