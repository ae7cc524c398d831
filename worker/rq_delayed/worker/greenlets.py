"""What a process does differently once gevent has patched it: see `patches.gevent_hook`."""

import sys
from collections.abc import Callable
from typing import Any

_hub: Any = None  # the main thread's, once gevent has patched this process


def note_patched() -> None:
    """Call it on the main thread."""
    global _hub
    _hub = sys.modules["gevent"].get_hub()


def is_patched() -> bool:
    return _hub is not None


def after_fork() -> None:
    if is_patched():
        sys.modules["gevent"].reinit()


def current() -> Any:
    return None if _hub is None else sys.modules["gevent"].getcurrent()


def call(function: Callable[[], object]) -> None:
    """Calls it at once. Under gevent it gets a greenlet on the main thread, so that it may start others."""
    if is_patched():
        _hub.loop.run_callback_threadsafe(sys.modules["gevent"].spawn, function)
    else:
        function()


def throw_soon(greenlet: Any, exception: Callable[[], BaseException | None]) -> None:
    """From any thread. With None for `greenlet`, it is the main one."""

    def throw() -> None:
        if error := exception():
            (greenlet or _hub.parent).throw(error)

    _hub.loop.run_callback_threadsafe(throw)
