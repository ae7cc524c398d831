"""How a concern is put together. Its subject is any client's text, and it is shown with no login."""

import shlex

from rq_delayed.logs.setup import escaped
from rq_delayed.model.text import raw
from rq_delayed_protocol.concerns import Code, Concern, Kind
from rq_delayed_protocol.limits import as_name

MOST_CHARACTERS = 100


def concern(code: Code, kind: Kind, subject: str, problem: str, advice: str, detail: str = "") -> Concern:
    return Concern(code=code, kind=kind, subject=subject, problem=problem, advice=advice, detail=detail)


def quoted(name: str) -> str:
    return f"'{_short(name)}'"


def as_argument(name: str) -> str:
    return shlex.quote(_short(name))


def _short(name: str) -> str:
    shown = escaped(as_name(raw(name)))
    return shown if len(shown) <= MOST_CHARACTERS else f"{shown[: MOST_CHARACTERS - 1]}…"
