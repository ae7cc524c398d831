"""How pages write numbers, times and a job's text."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

from rq_delayed.logs.setup import escaped
from rq_delayed.model.words import distance, duration, rate, sentence


def as_text(value: object) -> object:
    """Every value of a template passes this, so no control character can hide or reorder text."""
    if value is None:
        return ""
    return escaped(value) if isinstance(value, str) and not isinstance(value, Markup) else value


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
