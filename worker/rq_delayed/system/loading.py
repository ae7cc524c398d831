"""Loads the user's code, and names the real cause when that fails."""

import builtins
import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from types import ModuleType
from typing import Any

from rq.serializers import Serializer, resolve_serializer

from rq_delayed.errors import SetupError
from rq_delayed.rq_adapter.versions import SERIALIZER_ALIASES

log = logging.getLogger(__name__)

_imported: dict[str, ModuleType] = {}  # to their end. Asking importlib again would slow every job down


def import_attribute(path: str) -> Any:
    """Finds `package.module.name` as RQ does, or `package.module:name`, or a module.

    RQ and pkgutil take any ImportError for the end of the module's name. That hides the commonest cause
    in a new release: the module is there, and something that it imports is not.
    """
    module_name, _, name = path.rpartition(".")
    module = sys.modules.get(module_name)
    if module and _imported.get(module_name) is module and hasattr(module, name):
        return getattr(module, name)

    module_name, colon, attributes = path.partition(":")
    if colon:
        return reduce(getattr, attributes.split("."), import_module(module_name))
    names = path.split(".")
    if len(names) == 1 and hasattr(builtins, path):
        return getattr(builtins, path)

    if hasattr(sys.modules.get(module_name := path.rpartition(".")[0]), names[-1]):
        _imported[module_name] = import_module(module_name)  # which waits if another thread is importing it
        return getattr(_imported[module_name], names[-1])
    found, depth = import_module(names[0]), 1
    while depth < len(names) and hasattr(found, "__path__"):  # a package
        name, is_attribute = ".".join(names[: depth + 1]), hasattr(found, names[depth])
        if is_attribute and depth == len(names) - 1:  # as under RQ, which never imports the last name
            break
        try:
            found, depth = import_module(name), depth + 1
        except ModuleNotFoundError as error:
            if error.name != name or not is_attribute:
                raise
            break
    return reduce(getattr, names[depth:], found)


@contextmanager
def blame(setting: str, value: str | None) -> Iterator[None]:
    try:
        yield
    except SetupError:
        raise
    except Exception as error:
        log.debug("Can't load %s %s", setting, value, exc_info=True)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise SetupError(f"can't load {setting} {value}: {type(error).__name__}: {error}{place}") from error


def load_serializer(name: Serializer | str | None) -> Serializer:
    with blame("--serializer", str(name)):
        if name and isinstance(name, str):
            name = SERIALIZER_ALIASES.get(name) or import_attribute(name)
        return resolve_serializer(name)
