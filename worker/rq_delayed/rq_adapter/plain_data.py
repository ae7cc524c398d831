"""Tells data that is serialized with none of the app's code from data that may need it.

Such code can take any time, or query a database. So it gets a thread: the claim loop and the event loop
serve every job of their process.
"""

import datetime
import decimal
import io
import pickle
import pickletools
import uuid
from typing import Any

from rq.serializers import DefaultSerializer, JSONSerializer, Serializer

_SCALARS = {type(None), bool, int, float, str, bytes}
_CLASSES = {
    (cls.__module__, cls.__name__): cls
    for cls in (
        *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta, datetime.timezone),
        *(decimal.Decimal, uuid.UUID),
    )
}
_PLAIN = frozenset(_CLASSES.values())


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return _CLASSES[module, name]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Not called for the built-in scalars and containers."""
        if (value if type(value) is type else type(value)) not in _PLAIN:
            raise TypeError("not plain data")
        return NotImplemented


def _is_pickle(serializer: object) -> bool:
    return serializer is DefaultSerializer or serializer is pickle


def loads_if_plain(serializer: Serializer, payload: bytes) -> Any:
    """Raises for anything else."""
    if _is_pickle(serializer):
        if (
            payload.startswith((b"\x80\x04", b"\x80\x05")) and pickle.STACK_GLOBAL not in payload
        ):  # it names no class at all
            return pickle.loads(payload)
        return _Unpickler(io.BytesIO(payload)).load()
    if serializer is JSONSerializer:
        return serializer.loads(payload)
    raise TypeError("the serializer is the app's")


def is_plain(serializer: Serializer, value: object) -> bool:
    if value is None or serializer is JSONSerializer:
        return True
    if not _is_pickle(serializer):
        return False
    try:
        if type(value) not in _SCALARS:
            _Pickler(io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    except (TypeError, RecursionError, pickle.PicklingError):
        return False
    return True


def function_name(serializer: Serializer, payload: bytes) -> str:
    """Of a serialized call. A pickle tells it first, so its arguments stay unread."""
    if _is_pickle(serializer):
        return next(argument for _, argument, _ in pickletools.genops(payload) if isinstance(argument, str))
    return str(serializer.loads(payload)[0])
