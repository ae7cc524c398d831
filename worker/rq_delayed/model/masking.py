"""Hides what looks like a secret in a job's arguments. RQ copies them into its description."""

import re
from typing import Any

from rq_delayed_protocol.masking import MASK, QUOTED, mask_text

__all__ = ["MASK", "mask_description", "mask_text", "mask_value"]

# RQ cuts an argument after 75 characters, wherever that is. One without quotes runs up to the next name.
_VALUE_IN_CALL = re.compile(rf"""(?s:.{{75}})\.\.\.|{QUOTED}|(?s:.*?)(?=, \w+=|\)?\Z)""")
_MOST_ITEMS, _MOST_CHARACTERS, _MOST_LEVELS = 100, 10_000, 3


def mask_description(description: str, function: str | None, *, hides_arguments: bool) -> str:
    if not hides_arguments:
        return mask_text(description, _VALUE_IN_CALL)
    return f"{function}(…)" if function else "(hidden)"  # one that a producer wrote may hold arguments too


def mask_value(value: Any, levels: int = _MOST_LEVELS) -> object:
    """A masked copy of small, plain data. Anything else is masked only if it is ever shown."""
    kind = type(value)
    if value is None or kind in (bool, int, float):
        return value
    if kind is str and len(value) <= _MOST_CHARACTERS:
        return mask_text(value)
    if kind not in (dict, list, tuple) or not levels or len(value) > _MOST_ITEMS:
        return _MaskedRepr(value)
    if kind is dict:
        return {key: MASK if _names_secret(key) else mask_value(value[key], levels - 1) for key in value}
    return kind(mask_value(each, levels - 1) for each in value)


def _names_secret(key: object) -> bool:
    return isinstance(key, str) and mask_text(f"{key}=x").endswith(MASK)


class _MaskedRepr:
    """`repr` can take long, and for a Django queryset it runs the query."""

    __slots__ = ("_value",)

    def __init__(self, value: object) -> None:
        self._value = value

    def __repr__(self) -> str:
        return mask_text(repr(self._value))

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (repr(self),)
