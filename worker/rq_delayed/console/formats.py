"""How pages write numbers, times and a job's text."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup, escape

from rq_delayed.logs.setup import escaped
from rq_delayed.model.words import counted, distance, duration, moment, rate, sentence, state, with_moments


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
    return Markup('<time datetime="{}">{}</time>').format(utc.isoformat(timespec="milliseconds"), moment(utc))


def with_times(message: str, most: int = 0) -> Markup:
    return Markup(with_moments(message, time_tag, lambda text: escape(escaped(text)), most))


FILTERS: dict[str, Callable[..., Any]] = {
    "number": "{:,}".format,
    "duration": duration,
    "rate": rate,
    "distance": distance,
    "time": time_tag,
    "with_times": with_times,
    "state": state,
    "counted": counted,
    "sentence": sentence,
}
