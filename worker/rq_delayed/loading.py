"""Loads the user's code, and names the real cause when that fails."""

import builtins
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from typing import Any

from rq.serializers import SERIALIZER_ALIASES, Serializer, resolve_serializer

from rq_delayed.errors import SetupError

log = logging.getLogger(__name__)


def import_attribute(path: str) -> Any:
    """Finds `package.module.name` as RQ does, or `package.module:name`, or a module.

    RQ and pkgutil take any ImportError for the end of the module's name. That hides the commonest cause
    in a new release: the module is there, and something that it imports is not.
    """
    module_name, colon, attributes = path.partition(":")
    if colon:
        return reduce(getattr, attributes.split("."), import_module(module_name))
    names = path.split(".")
    if len(names) == 1 and hasattr(builtins, path):
        return getattr(builtins, path)

    found, depth = _import_if_present(names[0]), 1
    while depth < len(names) and hasattr(found, "__path__"):
        # As under RQ, the last name means a package's attribute before it means a module.
        if depth == len(names) - 1 and hasattr(found, names[-1]):
            break
        if not (module := _import_if_present(".".join(names[: depth + 1]))):
            break
        found, depth = module, depth + 1
    if found is None:
        raise ValueError(f"Invalid attribute name: {path}") from ModuleNotFoundError(
            f"No module named {names[0]!r}"
        )
    try:
        return reduce(getattr, names[depth:], found)
    except AttributeError as error:
        raise ValueError(f"Invalid attribute name: {path}") from error


def _import_if_present(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        return None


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


def load_serializer(name: str | None) -> Serializer:
    with blame("--serializer", name):
        return resolve_serializer(import_attribute(name) if name and name not in SERIALIZER_ALIASES else name)
