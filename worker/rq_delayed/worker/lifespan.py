"""Finds what `--lifespan` names. process/lifespans.py enters it."""

import asyncio
import inspect
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from rq_delayed.system.loading import blame, import_attribute

Message = dict[str, Any]


@dataclass(frozen=True)
class Lifespan:
    path: str
    make: Callable[[], Any]  # returns a context manager, sync or async

    async def make_on_loop(self) -> Any:
        """Many clients look for the running loop as they are made."""
        manager = self.make()
        if _is_asgi_app(manager):  # from an app factory
            return _asgi_lifespan(manager)
        if not _is_context_manager(manager):
            raise TypeError(f"it returned a {type(manager).__name__}, which is no context manager")
        return manager


def load_lifespan(path: str) -> Lifespan:
    with blame("--lifespan", path):
        return as_lifespan(path, import_attribute(path))


def as_lifespan(name: str, found: object) -> Lifespan:
    return Lifespan(name, _maker(found))


def _is_context_manager(found: object) -> bool:
    return hasattr(type(found), "__aenter__") or hasattr(type(found), "__enter__")


def _maker(found: Any) -> Callable[[], Any]:
    if _is_asgi_app(found):
        return partial(_asgi_lifespan, found)
    if _is_context_manager(found):
        return lambda: found
    if not callable(found):
        raise TypeError("name a context manager, a function that returns one, or an ASGI app, as MODULE:NAME")
    if inspect.isasyncgenfunction(found):
        found = asynccontextmanager(found)
    elif inspect.isgeneratorfunction(found):
        found = contextmanager(found)
    elif inspect.iscoroutinefunction(found):
        raise TypeError("it has no `yield`: put one where the jobs are to run")
    if _takes(found, 0):
        return partial(found)
    if not _takes(found, 1):
        if _takes(found, 2) and not inspect.isfunction(found):
            raise TypeError("a WSGI app has no lifespan: give --app its worker command, or use --job-context")
        raise TypeError("it must take no argument, or only its app")
    apps = {id(each): each for each in vars(sys.modules[found.__module__]).values() if _is_asgi_app(each)}
    return partial(found, apps.popitem()[1] if len(apps) == 1 else _UnknownApp())


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def _is_asgi_app(found: object) -> bool:
    # By its class, so that a lazy proxy among a module's globals is left alone.
    is_function = type(found) is type(_takes)
    call = found if is_function else inspect.getattr_static(type(found), "__call__", None)
    if not (inspect.isfunction(call) and inspect.iscoroutinefunction(call)):
        return False
    return list(inspect.signature(call).parameters)[-2:] == ["receive", "send"]


class _UnknownApp:
    """Most lifespans never look at their argument."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"it uses app.{name}, so give --lifespan the app itself, as MODULE:APP")


@asynccontextmanager
async def _asgi_lifespan(app: Any) -> AsyncIterator[Message]:
    """Plays the server's part in ASGI's lifespan protocol, and yields the state."""
    state: Message = {}
    to_app: asyncio.Queue[Message] = asyncio.Queue()
    from_app: asyncio.Queue[Message] = asyncio.Queue()
    scope = {"type": "lifespan", "asgi": {"version": "3.0", "spec_version": "2.0"}, "state": state}
    running = asyncio.create_task(app(scope, to_app.get, from_app.put))
    running.add_done_callback(lambda _: from_app.put_nowait({"type": "returned"}))

    async def step(name: str) -> None:
        to_app.put_nowait({"type": f"lifespan.{name}"})
        reply = await from_app.get()
        if name == "startup" and reply["type"] == "returned" and not to_app.empty():
            raise TypeError(
                "the app ended without hearing of its start-up. One with no lifespan, such as Django's, "
                f"needs no --lifespan. It ended with {running.exception()!r}"
            ) from running.exception()
        if reply["type"] != f"lifespan.{name}.complete":
            with suppress(TimeoutError):
                await asyncio.wait_for(running, 1)  # most apps then raise the cause itself
            raise RuntimeError(reply.get("message") or f"the app did not complete its {name}")

    await step("startup")
    holder = asyncio.current_task()
    assert holder
    running.add_done_callback(on_early_end := lambda _: holder.cancel())
    try:
        yield state
    finally:
        running.remove_done_callback(on_early_end)
        await step("shutdown")
