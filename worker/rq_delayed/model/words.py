"""How states, numbers and times are written for people, in the console and on the command line alike."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
_STATES = {
    **dict.fromkeys(("queued", "rate_limited", "created"), "waiting"),
    "started": "running",
    "ready_to_enqueue": "deferred",
}
# As `moment` writes it, or at the start of a line of a job's log.
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?: UTC|\.\d{3}Z))")


def state(status: str) -> str:
    """The word for one of RQ's statuses."""
    return _STATES.get(status, status)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sentence(message: str) -> str:
    return message[:1].upper() + message[1:].removesuffix(".") + "."


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{round(seconds, 1):g} s"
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


def moment(time: datetime) -> str:
    """For within a message, whose reader's zone is not known yet: see `with_moments`."""
    return f"{time.astimezone(UTC).isoformat(' ', 'seconds')[:19]} UTC"


def with_moments(
    message: str, write_time: Callable[[datetime], str], write_text: Callable[[str], str] = str, most: int = 0
) -> str:
    """The message with its times written anew, or the first `most` of them."""
    parts = _MOMENT.split(message, most)
    for place, part in enumerate(parts):
        try:
            time = datetime.fromisoformat(part.replace(" UTC", "Z")) if place % 2 else None
        except ValueError:  # a name that only looks like a time
            time = None
        parts[place] = write_time(time) if time else write_text(part)
    return "".join(parts)
