"""Checks the limits that a person sets."""

from typing import Any, Literal

from rq_delayed.store.flow.rules import Limits
from rq_delayed_protocol.rules import MOST_AT_ONCE, Rate

UNCHANGED: Any = ...
LIFTED = "none"


def as_limits(rate: str | None, concurrency: int | None, *, per_key: bool) -> Limits:
    """None lifts a limit, and UNCHANGED leaves it. Raises ValueError with a message for the user."""
    limits: dict[str, Rate | int | Literal[False]] = {}
    if rate is not UNCHANGED:
        limits["rate"] = rate is not None and Rate.parse(rate)
    if concurrency is not UNCHANGED:
        if concurrency is not None and not (type(concurrency) is int and 1 <= concurrency <= MOST_AT_ONCE):
            cure = ": to stop the queue, pause it" if concurrency == 0 else ""
            raise ValueError(
                f"concurrency is a whole number from 1 to {MOST_AT_ONCE:,}, not {concurrency!r}{cure}"
            )
        limits["concurrency"] = concurrency or False
    if not limits:
        raise ValueError("give a rate or a concurrency")
    return {f"key_{name}" if per_key else name: value for name, value in limits.items()}


def parse_limits(rate: str | None, concurrency: str | None, *, per_key: bool) -> Limits:
    """As a person types them: LIFTED lifts a limit, and None leaves it."""
    at_once = int(concurrency) if concurrency and concurrency.strip().isdecimal() else _given(concurrency)
    return as_limits(_given(rate), at_once, per_key=per_key)


def _given(text: str | None) -> Any:
    if text is None:
        return UNCHANGED
    return None if text.strip().lower() == LIFTED else text
