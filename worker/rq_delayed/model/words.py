"""How numbers and times are written for people, in the console and on the command line alike."""

from datetime import datetime

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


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
