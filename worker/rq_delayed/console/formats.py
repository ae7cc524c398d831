"""How pages write numbers, times and a job's text."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

from rq_delayed.logs.setup import escaped

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def as_text(value: object) -> object:
    """Every value of a template passes this, so no control character can hide or reorder text."""
    if value is None:
        return ""
    return escaped(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def sentence(message: str) -> str:
    return message[:1].upper() + message[1:].removesuffix(".") + "."


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    parts: list[str] = []
    left = round(seconds)
    for unit, length in _UNITS:
        count, left = divmod(left, length)
        if count or parts:
            parts.append(f"{count:,} {unit}" if count else "")
    return " ".join(filter(None, parts[:2]))


def rate(per_second: float) -> str:
    amount, unit = (per_second, "s") if per_second >= 1 else (60 * per_second, "min")
    return f"{amount:,.{0 if amount >= 10 else 1}f}/{unit}"


def distance(time: datetime, now: float) -> str:
    seconds = round(time.timestamp() - now)
    length = f"{abs(seconds)} s" if abs(seconds) < 10 else duration(abs(seconds))
    return "now" if not seconds else f"in {length}" if seconds > 0 else f"{length} ago"


def time_tag(time: datetime | None) -> Markup:
    """console.js rewrites it in the browser's zone."""
    if time is None:
        return Markup("")
    utc = time.astimezone(UTC)
    return Markup('<time datetime="{}">{} UTC</time>').format(
        utc.isoformat(timespec="milliseconds"), f"{utc:%Y-%m-%d %H:%M:%S}"
    )


FILTERS: dict[str, Callable[..., Any]] = {
    "number": "{:,}".format,
    "duration": duration,
    "rate": rate,
    "distance": distance,
    "time": time_tag,
    "sentence": sentence,
}
