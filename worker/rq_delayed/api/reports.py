"""What a job calls to say how far it has come. Anywhere but in our worker, it only checks its arguments."""

import math
from decimal import Decimal
from numbers import Real
from typing import Protocol

from rq_delayed.model.notes import Notes

MAX_MESSAGE_CHARACTERS = 1000
_MOST = 2**63


class Backend(Protocol):
    """What a job process does for this call."""

    def own_notes(self) -> Notes | None: ...

    def save_soon(self, notes: Notes) -> None: ...


backend: Backend | None = None


def progress(done: float, total: float | None = None, message: str | None = None) -> None:
    """Reports how far the running job has come, for `queue.progress`, the console and `rq-delayed show`.

    If you leave out `total` or `message`, it stays as it was. The call never waits for Redis, so you can make
    it in a tight loop, or in a coroutine with no `await`. The latest value is stored four times a second, and
    when the job ends. Outside an rq-delayed worker, nothing is stored.
    """
    if not (type(done) is int and 0 <= done < _MOST):
        done = _amount("done", done)
    if not (total is None or (type(total) is int and 0 <= total < _MOST)):
        total = _amount("total", total)
    if not (message is None or (type(message) is str and len(message) <= MAX_MESSAGE_CHARACTERS)):
        message = _message(message)
    if backend and (notes := backend.own_notes()):
        _, last_total, last_message = notes.progress
        notes.progress = (
            done,
            last_total if total is None else total,
            last_message if message is None else message,
        )
        if not notes.is_unsaved:
            backend.save_soon(notes)


def _amount(name: str, value: object) -> float:
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real | Decimal)):
        raise TypeError(f"progress takes a number as {name}, not {type(value).__name__}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not 0 <= number < _MOST:
        raise ValueError(f"progress takes {name} from 0 to 2**63, not {value!r:.50}")
    return int(number) if number.is_integer() else number


def _message(message: object) -> str:
    if not isinstance(message, str):
        raise TypeError(f"progress takes text as its message, not {type(message).__name__}")
    if len(message) > MAX_MESSAGE_CHARACTERS:
        raise ValueError(
            f"progress takes a message of up to {MAX_MESSAGE_CHARACTERS:,} characters, not {len(message):,}"
        )
    return str(message)
