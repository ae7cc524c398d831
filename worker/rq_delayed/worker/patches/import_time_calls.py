"""Tells a lasting process which signal handlers and socket timeout a module sets as it is imported."""

import signal
import socket
import sys
from collections.abc import Callable
from functools import wraps
from types import FrameType
from typing import Any

_CALLS_JOBS = "rq_delayed.worker.process"


def watch(*, on_signal: Callable[[int], None], on_socket_timeout: Callable[[float | None], None]) -> None:
    _after_calls_by_imports(signal, "signal", on_signal)
    _after_calls_by_imports(socket, "setdefaulttimeout", on_socket_timeout)


def _is_importing() -> bool:
    """Only the job's frames count: with `--app`, the whole worker may run inside an import."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__package__") != _CALLS_JOBS:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            return True
        frame = frame.f_back
    return False


def _after_calls_by_imports(module: object, name: str, keep: Callable[[Any], None]) -> None:
    """`keep` gets the first argument."""
    original = getattr(module, name)

    @wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if _is_importing():
            keep(args[0] if args else kwargs["signalnum"])
        return result

    setattr(module, name, call)
