"""The name that a job is listed by. RQ gives a method's alone, so that an app's jobs may all be `handle`."""

import pickle
import pickletools
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress

from rq_delayed.model import keys
from rq_delayed.model.claims import Claim
from rq_delayed.model.failures import NAME_CHARACTERS, function_in
from rq_delayed.model.text import text

HEAD_BYTES = 1024  # of a call: enough for its names
_PATH = re.compile(r"[\w<>]+(\.[\w<>]+)+")
_CLASS_NAME = re.compile(r"\._*[A-Z]\w*$")
_GETS, _PUTS = ("BINGET", "LONG_BINGET"), ("MEMOIZE", "BINPUT", "LONG_BINPUT")


def name_of(func_name: str, instance: object) -> str:
    """Such as `shop.Report.handle`, for an instance or the class itself. It runs none of their code."""
    if instance is None:
        return func_name
    cls = instance if issubclass(type(instance), type) else type(instance)
    module, name = (type.__getattribute__(cls, each) for each in ("__module__", "__qualname__"))
    return f"{module}.{name}.{func_name}"


def function_of(claim: Claim) -> str | None:
    if type(claim.function) is str:
        return claim.function
    recorded = text(claim.fields.get(keys.FUNCTION_FIELD, b"").partition(b" ")[2])
    return recorded or stored_function(claim.description, claim.fields.get(b"data", b""))


def stored_function(description: str, data: bytes) -> str | None:
    """`data` is the job's field, or its start."""
    described = function_in(description)
    return described if described and "." in described else _method_in(data) or described


def with_class(description: str, function: str | None) -> str:
    """Makes `shop.Report.handle(1)` of RQ's `handle(1)`."""
    described = function_in(description)
    if function and described and "." not in described and function.endswith(f".{described}"):
        return function.removesuffix(described) + description
    return description


def _method_in(data: bytes) -> str | None:
    """Reads the first opcodes of a pickled call, which has the name and then the instance. None is run."""
    with suppress(ValueError, LookupError, zlib.error):  # it is no pickle, or its names are further in
        head = zlib.decompressobj().decompress(data[:HEAD_BYTES], HEAD_BYTES)
        words = _words(head) if head.startswith(pickle.PROTO) else iter(())
        method, owner = next(words, ""), _global(words)
        if owner == "copyreg._reconstructor":  # its first argument is the class
            owner = _global(words)
        if owner == "django.db.models.base.model_unpickle":  # its argument is the app's label and the model
            owner = _global(words)
        elif not (_CLASS_NAME.search(owner) or next(words, "") == "NEWOBJ"):
            return None  # some function rebuilds the instance
        name = f"{owner}.{method}"
        return (
            name if method.isidentifier() and len(name) <= NAME_CHARACTERS and _PATH.fullmatch(name) else None
        )
    return None


def _global(words: Iterator[str]) -> str:
    return f"{next(words, '')}.{next(words, '')}"


def _words(head: bytes) -> Iterator[str]:
    """Its strings, up to the first opcode that has no part in naming a class."""
    memo: list[str] = []
    last = ""
    for opcode, argument, _ in pickletools.genops(head):
        name = opcode.name
        if name in _PUTS:
            memo.append(last)
        elif name == "GLOBAL":
            yield from str(argument).split(" ")
        elif name in _GETS or name.endswith("BINUNICODE"):
            yield (last := memo[int(argument or 0)] if name in _GETS else str(argument))
        elif name == "NEWOBJ":
            yield name
        elif name not in ("PROTO", "FRAME", "MARK", "STACK_GLOBAL", "EMPTY_TUPLE"):
            return
