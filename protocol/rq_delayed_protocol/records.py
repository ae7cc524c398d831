"""Dataclasses that travel as JSON, where their fields are in camelCase."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, get_args, get_origin

_CONCRETE: dict[object, Any] = {Sequence: list, Mapping: dict}


@cache
def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join("TTL" if word == "ttl" else word.capitalize() for word in rest)


class Limit:
    """In `Annotated`: what a value must meet, in pydantic-core's terms, such as `ge` and `max_length`."""

    def __init__(self, **constraints: object) -> None:
        self.constraints = constraints

    def __get_pydantic_core_schema__(self, source: Any, schema_of: Callable[[Any], Any]) -> Any:
        # pydantic checks a list or a dict in compiled code, and their abstract types in Python.
        if concrete := _CONCRETE.get(get_origin(source)):
            source = concrete[get_args(source)]
        return {**schema_of(source), **self.constraints}


class Record:
    # The operator validates records with pydantic, which looks for its settings under this name.
    __pydantic_config__: ClassVar[Any] = {
        "alias_generator": camel_case,
        "validate_by_name": True,
        "allow_inf_nan": False,
    }

    def is_absent_if_none(self, name: str) -> bool:
        """Whether the JSON leaves this field out, rather than have null."""
        return False


def to_json(record: Record) -> bytes:
    return json.dumps(record, default=_json_fields, separators=(",", ":")).encode() + b"\n"


def _json_fields(record: Record) -> dict[str, Any]:
    return {
        camel_case(name): value
        for name, value in vars(record).items()
        if value is not None or not record.is_absent_if_none(name)
    }
