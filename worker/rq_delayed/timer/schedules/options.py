"""Checks a schedule's keys against `ScheduleSpec`. The timer has no pydantic to do that."""

import re
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from difflib import get_close_matches
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from rq_delayed_protocol.records import Limit, camel_case
from rq_delayed_protocol.schedule import Expected, ScheduleSpec


@dataclass(frozen=True)
class Shape:
    """What a type's annotation asks of a value."""

    kind: Any
    limits: dict[str, Any]
    expected: str | None  # None leaves the check to the code that uses the value

    @classmethod
    def of(cls, kind: Any) -> "Shape":
        if get_origin(kind) in (Union, UnionType):
            [kind] = (each for each in get_args(kind) if each is not NoneType)
        kind, *notes = get_args(kind) if get_origin(kind) is Annotated else [kind]
        return cls(
            kind=kind,
            limits=next((note.constraints for note in notes if isinstance(note, Limit)), {}),
            expected=next((note.text for note in notes if isinstance(note, Expected)), None),
        )

    def tidy(self, value: Any) -> Any:
        """Takes 60.0 for 60, as Kubernetes does."""
        if self.kind is int and isinstance(value, float) and value.is_integer():
            return int(value)
        if get_origin(self.kind) is list and isinstance(value, list):
            return list(map(self._item.tidy, value))
        return value

    def admits(self, value: Any) -> bool:
        limit = self.limits.get
        if self.kind is Any:
            return True
        if get_origin(self.kind) is Literal:
            return value in get_args(self.kind)
        if self.kind is int:
            return type(value) is int and limit("ge", value) <= value <= limit("le", value)
        if not isinstance(value, dict if is_dataclass(self.kind) else get_origin(self.kind) or self.kind):
            return False
        if isinstance(value, str | list) and not (
            limit("min_length", 0) <= len(value) <= limit("max_length", len(value))
        ):
            return False
        if isinstance(value, list):
            return all(map(self._item.admits, value))
        return not isinstance(value, str) or bool(re.fullmatch(limit("pattern", "(?s).*"), value))

    @property
    def _item(self) -> "Shape":
        return Shape.of(get_args(self.kind)[0])


@dataclass(frozen=True)
class Option:
    attribute: str
    is_required: bool
    shape: Shape

    @classmethod
    def of(cls, field: Field[Any]) -> "Option":
        return cls(
            field.name, field.default is MISSING and field.default_factory is MISSING, Shape.of(field.type)
        )


@cache
def _options_of(record: Any) -> dict[str, Option]:
    return {camel_case(field.name): Option.of(field) for field in fields(record)}


OPTIONS = _options_of(ScheduleSpec)


def read_options(entry: object) -> ScheduleSpec:
    """Raises ValueError with a message for the user."""
    if not isinstance(entry, dict):
        raise ValueError("it must be a mapping with name, func, and cron or every")
    return ScheduleSpec(**_read(entry, OPTIONS))


def _read(entry: dict[Any, Any], options: dict[str, Option], prefix: str = "") -> dict[str, Any]:
    for key in entry:
        if key not in options:
            raise ValueError(f"unknown key {f'{prefix}{key}'!r}: {_hint(str(key), options)}")
    given: dict[str, Any] = {}
    for key, option in options.items():
        shape = option.shape
        if (value := shape.tidy(entry.get(key))) is None:
            if option.is_required:
                raise ValueError(f"{prefix}{key} is missing")
            continue
        if shape.expected and not shape.admits(value):
            raise ValueError(f"{prefix}{key} must be {shape.expected}")
        if isinstance(shape.kind, type) and is_dataclass(shape.kind):
            value = shape.kind(**_read(value, _options_of(shape.kind), f"{prefix}{key}."))
        given[option.attribute] = value
    return given


def _hint(key: str, options: dict[str, Option]) -> str:
    """Case is ignored, or RQ's `result_ttl` would not lead to `resultTTLSeconds`."""
    by_lower_case = {name.lower(): name for name in options}
    guesses = get_close_matches(key.lower(), by_lower_case, 1)
    return f"did you mean {by_lower_case[guesses[0]]}?" if guesses else f"the keys are {', '.join(options)}"


def not_as_expected(key: str) -> ValueError:
    return ValueError(f"{key} must be {OPTIONS[key].shape.expected}")
