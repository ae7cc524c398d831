"""Checks a schedule's keys against `ScheduleSpec`. The timer has no pydantic to do that."""

import re
from dataclasses import MISSING, Field, dataclass, fields
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from rq_delayed_protocol.records import Limit, camel_case
from rq_delayed_protocol.schedule import Expected, ScheduleSpec


@dataclass(frozen=True)
class Option:
    attribute: str
    kind: Any
    is_required: bool
    limits: dict[str, Any]
    expected: str | None  # None leaves the check to the code that uses the value

    @classmethod
    def of(cls, field: Field[Any]) -> "Option":
        kind: Any = field.type
        if get_origin(kind) in (Union, UnionType):
            [kind] = (each for each in get_args(kind) if each is not NoneType)
        kind, *notes = get_args(kind) if get_origin(kind) is Annotated else [kind]
        return cls(
            attribute=field.name,
            kind=kind,
            is_required=field.default is MISSING and field.default_factory is MISSING,
            limits=next((note.constraints for note in notes if isinstance(note, Limit)), {}),
            expected=next((note.text for note in notes if isinstance(note, Expected)), None),
        )

    def admits(self, value: Any) -> bool:
        limit = self.limits.get
        if get_origin(self.kind) is Literal:
            return value in get_args(self.kind)
        if self.kind is int:
            return type(value) is int and limit("ge", value) <= value <= limit("le", value)
        if self.kind is str:
            return (
                isinstance(value, str)
                and limit("min_length", 0) <= len(value) <= limit("max_length", len(value))
                and bool(re.fullmatch(limit("pattern", "(?s).*"), value))
            )
        return isinstance(value, get_origin(self.kind) or self.kind)


OPTIONS = {camel_case(field.name): Option.of(field) for field in fields(ScheduleSpec)}


def read_options(entry: object) -> ScheduleSpec:
    """Raises ValueError with a message for the user."""
    if not isinstance(entry, dict):
        raise ValueError("it must be a mapping with name, func, and cron or every")
    for key in entry:
        if key not in OPTIONS:
            guesses = get_close_matches(str(key), OPTIONS, 1)
            hint = f"did you mean {guesses[0]}?" if guesses else f"the keys are {', '.join(OPTIONS)}"
            raise ValueError(f"unknown key {key!r}: {hint}")
    given: dict[str, Any] = {}
    for key, option in OPTIONS.items():
        if (value := entry.get(key)) is None:
            if option.is_required:
                raise ValueError(f"{key} is missing")
            continue
        if option.kind is int and isinstance(value, float) and value.is_integer():  # as Kubernetes takes it
            value = int(value)
        if option.expected and not option.admits(value):
            raise not_as_expected(key)
        given[option.attribute] = value
    return ScheduleSpec(**given)


def not_as_expected(key: str) -> ValueError:
    return ValueError(f"{key} must be {OPTIONS[key].expected}")
