"""What a refused form held, so that its page can show it again with the mistake beside its field."""

import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from flask import g

from rq_delayed.errors import SetupError

PARAMETER = "draft"
MOST_KEPT, MOST_CHARACTERS = 200, 50_000


class FieldError(SetupError):
    """A mistake in the field of this name."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


@contextmanager
def in_field(name: str) -> Iterator[None]:
    """Around code that reads one field, and raises ValueError with a message for the person."""
    try:
        yield
    except ValueError as error:
        raise FieldError(name, str(error)) from error


@dataclass(frozen=True)
class Draft:
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    mistakes: Mapping[str, str] = field(default_factory=dict)  # by field


class Drafts:
    """A page's address names its draft, so that it outlasts a refresh, a reload and an outage."""

    def __init__(self) -> None:
        self._by_id: dict[str, Draft] = {}
        self._lock = threading.Lock()

    def keep(self, draft: Draft) -> str:
        is_huge = len(str(draft.values)) > MOST_CHARACTERS
        with self._lock:
            self._by_id[draft_id := secrets.token_hex(6)] = Draft({}, draft.mistakes) if is_huge else draft
            if len(self._by_id) > MOST_KEPT:
                del self._by_id[next(iter(self._by_id))]
        return draft_id

    def get(self, draft_id: str) -> Draft:
        return self._by_id.get(draft_id, Draft())


def show(draft: Draft) -> None:
    """On the page that is about to be rendered."""
    g.draft, g.unplaced = draft, dict(draft.mistakes)


def typed(name: str, default: object = "") -> object:
    return next(iter(g.get("draft", Draft()).values.get(name, ())), default)


def was_ticked(name: str, value: str) -> bool:
    return value in g.get("draft", Draft()).values.get(name, ())


def take_mistake(name: str) -> str | None:
    unplaced: dict[str, str] = g.get("unplaced", {})
    return unplaced.pop(name, None)


def other_mistakes() -> list[str]:
    """Those whose fields the page doesn't have."""
    return list(g.get("unplaced", {}).values())
