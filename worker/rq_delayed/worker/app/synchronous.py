"""Refuses async code where it is only ever called, and so would never run or would fail every job."""

import inspect
from collections.abc import Callable
from contextlib import ContextDecorator, suppress
from typing import Any

_USE_LIFESPAN = "for what a process sets up once, on the jobs' event loop, use --lifespan"


def is_async(function: Any) -> bool:
    """Also of an object whose `__call__` is."""
    return any(
        inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each)
        for each in (function, inspect.getattr_static(type(function), "__call__", None))
    )


def require_plain_function(found: Any) -> Any:
    if not callable(found):
        raise TypeError("it is not callable")
    if is_async(found):
        raise TypeError("it is async, and RQ never awaits it: make it a plain `def`")
    return found


def require_plain_methods(theirs: Any, rqs: type) -> None:
    """`theirs` is a class or an object that stands in for RQ's class `rqs`."""
    for name in dir(rqs):
        method = inspect.getattr_static(theirs, name, None)
        if is_async(getattr(method, "__func__", method)):
            raise TypeError(f"its {name} is async, and RQ never awaits it: make it a plain `def`")


def call_preload(function: Callable[[], object]) -> None:
    result = function()
    if inspect.iscoroutine(result):
        result.close()
        raise TypeError(f"it is async, and no event loop runs yet: {_USE_LIFESPAN}")
    if any(inspect.isgenerator(x) or inspect.isasyncgen(x) for x in (result, getattr(result, "gen", None))):
        raise TypeError(f"it has a `yield`, so calling it runs none of it: {_USE_LIFESPAN}")


def require_job_context(make: Any) -> Any:
    if not callable(make) or isinstance(make, ContextDecorator):
        raise TypeError(
            "it is not callable without arguments: name a function that returns a context manager"
        )
    kind = make if isinstance(make, type) else _kind_made_by(make)
    if kind and not hasattr(kind, "__enter__"):
        if any(hasattr(kind, name) for name in ("__aenter__", "__await__", "__anext__")):
            raise TypeError(f"it is async, but must wrap plain functions too: {_USE_LIFESPAN}")
        raise TypeError(f"it returns a {kind.__name__}, which is no context manager")
    return make


def _kind_made_by(make: Callable[[], object]) -> type | None:
    """Only a call can tell. What it returns is not entered."""
    with suppress(ValueError):  # a built-in may have no signature
        inspect.signature(make, follow_wrapped=False).bind()
    try:
        made = make()
    except Exception:  # it may need a current job
        return None
    if inspect.iscoroutine(made):
        made.close()
    return type(made)
