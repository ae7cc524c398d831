"""Finds what has been replaced in other people's modules, by comparing their attributes before and after.

`run_command_line` takes the "before" ahead of any import of ours.
"""

import logging
import os
import runpy
import signal
import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, MethodType, ModuleType

from support.journal import Journal

OUR_FOLDER = str(Path(find_spec("rq_delayed").origin).parent)
TESTS = str(Path(__file__).parents[1])
_SETTINGS = {"logging.Logger().handlers", "logging.Logger().propagate"}  # meant to be set
_ALIASES = {"zope.event.subscribers"}  # the same list as gevent's
_ABSENT = object()
_before = {}


def snapshot():
    """The attributes of modules, of their classes and of their objects, by dotted name."""
    found = {}
    owners = [("logging.Logger()", each) for each in list(logging.root.manager.loggerDict.values())]
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and _is_foreign(module):
            owners.append((module.__name__, module))
            for name, value in list(vars(module).items()):
                if not issubclass(type(value), type | ModuleType | FunctionType | logging.Logger):
                    owners += [] if _is_ours(value) else [(f"{module.__name__}.{name}", value)]
                elif issubclass(type(value), type) and value.__module__ == module.__name__:
                    owners.append((f"{module.__name__}.{value.__qualname__}", value))
    for label, owner in owners:
        for name, value in _attributes_of(owner):
            # A list such as `sys.meta_path` is patched by adding to it.
            hook = next(filter(_is_ours, value), None) if type(value) is list else None
            found[f"{label}.{name}", id(owner)] = owner, hook or value
    return found


def changes_since(before):
    changed = set()
    for key, (owner, value) in snapshot().items():
        old = before.get(key, (None, _ABSENT))[1]
        if value is not old and (_is_ours(value) or _is_replaced(key[0], owner, old, value)):
            changed.add(key[0])
    return changed - _SETTINGS - _ALIASES


def _is_replaced(name, owner, old, new):
    """Libraries keep their own state in private variables, and the standard library in any."""
    if old is _ABSENT or type(new) is ModuleType or not issubclass(type(owner), type | ModuleType):
        return False
    may_be_state = name.partition(".")[0] in sys.stdlib_module_names or "._" in name
    return (callable(old) and callable(new)) or not may_be_state


def _attributes_of(owner):
    """Without waking a lazy object or a proxy."""
    try:
        return list(object.__getattribute__(owner, "__dict__").items())
    except (AttributeError, TypeError):
        return []


def _is_foreign(module):
    path = vars(module).get("__file__") or ""
    return not (module.__name__.startswith(("rq_delayed", "__main__")) or path.startswith(TESTS))


def _is_ours(value):
    kind = type(value)
    if kind in (MethodType, classmethod, staticmethod):
        return _is_ours(value.__func__)
    if kind is partial:
        return _is_ours(value.func)
    if kind is FunctionType:  # by its code, since `wraps` copies the original's names
        return value.__code__.co_filename.startswith(OUR_FOLDER)
    return str((value if issubclass(kind, type) else kind).__module__).startswith("rq_delayed")


def report(place):
    Journal().write("changes", place, names=sorted(changes_since(_before)))


def report_from_job():
    sys.modules.pop("gevent.monkey", None)  # Sentry has imported it, ahead of our hook
    import_module("gevent.monkey")
    report("job")


def report_from_command():
    from redis import Redis
    from rq import Worker

    report("command")
    Worker(["default"], connection=Redis.from_url(os.environ["RQ_REDIS_URL"])).work()


def run_command_line():
    for name in os.environ["MODULES"].split():
        import_module(name)
    assert "rq_delayed" not in sys.modules
    _before.update(snapshot())
    signal.signal(signal.SIGUSR1, lambda *_: report("first process"))
    runpy.run_module("rq_delayed", run_name="__main__")
