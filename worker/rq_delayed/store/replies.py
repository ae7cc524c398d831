"""Reads a script's reply, a flat list of names and values, as a dataclass.

A script leaves out what is false or empty. Such a field gets its default, or its type's empty value.
"""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from enum import StrEnum
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from rq_delayed.model.text import text

T = TypeVar("T")


def _text(value: bytes | str) -> str:
    return value if isinstance(value, str) else text(value)


_PLAIN: dict[type, Callable[[Any], Any]] = {str: _text, int: int, float: float, bool: bool}


@dataclass(frozen=True)
class Step:
    """The reply of a script that goes through a set in steps. Redis's last cursor is 0."""

    cursor: int


def read_reply(kind: type[T], flat: list[Any]) -> T:
    readers, empty = _plan(kind)  # type: ignore[arg-type]
    values = {}
    for i in range(0, len(flat), 2):
        if found := readers.get(flat[i]):
            values[found[0]] = found[1](flat[i + 1])
    return kind(**{name: make() for name, make in empty.items() if name not in values}, **values)


@cache
def _plan(kind: Any) -> tuple[dict[bytes | str, tuple[str, Callable[[Any], Any]]], dict[str, Any]]:
    hints, readers, empty = get_type_hints(kind), {}, {}
    for field in fields(kind):
        hint = hints[field.name]
        # A producer's client may decode its replies.
        for name in (field.name, field.name.encode()):
            readers[name] = field.name, _reader(hint)
        if field.default is MISSING and field.default_factory is MISSING:
            empty[field.name] = NoneType if isinstance(hint, UnionType) else get_origin(hint) or hint
    return readers, empty


def _reader(hint: Any) -> Callable[[Any], Any]:
    if isinstance(hint, UnionType):
        return _reader(get_args(hint)[0])
    if get_origin(hint) is list and get_args(hint)[0] is not Any:
        read = _reader(get_args(hint)[0])
        return lambda values: list(map(read, values))
    if is_dataclass(hint):
        return partial(read_reply, hint)  # type: ignore[arg-type]
    if isinstance(hint, type) and issubclass(hint, StrEnum):
        return {name: each for each in hint for name in (each.value, each.value.encode())}.__getitem__
    return _PLAIN.get(hint, lambda value: value)
