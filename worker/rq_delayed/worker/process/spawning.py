"""Tells which attempt starts a process, so that it can end with that attempt and with no other.

The kernel can't: all are children of the one job process. So the standard library's ways to start one are
wrapped, and so are its ways to hand work to a thread.
"""

import os
import shlex
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial, wraps
from multiprocessing.process import BaseProcess
from typing import Any

from rq_delayed.attempts import current_attempt
from rq_delayed.worker.process.subprocesses import MARK, Subprocesses

_OWNER = "_rq_delayed_owner"  # on a thread or a pool: the subprocesses of the attempt that made it
_acting_for: ContextVar[Subprocesses | None] = ContextVar("acting_for")


def track_subprocesses() -> None:
    """Call it before the app is imported, which may keep references to these functions."""
    _wrap(subprocess.Popen, "__init__", _popen)
    _wrap(os, "system", _system)
    for name in ("fork", "posix_spawn", "posix_spawnp"):
        _wrap(os, name, _returning_pid)
    _wrap(BaseProcess, "start", _start_process)
    _wrap(threading.Thread, "start", _noting_owner)
    _wrap(ThreadPoolExecutor, "submit", _submit_to_threads)
    _wrap(ProcessPoolExecutor, "__init__", _noting_owner)
    _wrap(ProcessPoolExecutor, "submit", _submit_to_processes)


def _wrap(holder: object, name: str, wrapper: Callable[..., object]) -> None:
    original = getattr(holder, name)

    @wraps(original)
    def wrapped(*args: object, **kwargs: object) -> object:
        return wrapper(original, *args, **kwargs)

    setattr(holder, name, wrapped)


def _owner() -> Subprocesses | None:
    """Where a process that is started now belongs."""
    if attempt := current_attempt.get():
        if attempt.subprocesses is None:
            attempt.subprocesses = Subprocesses()
        return _acting_for.get(attempt.subprocesses)
    return _acting_for.get(getattr(threading.current_thread(), _OWNER, None))


def _call_for(
    owner: Subprocesses | None, function: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    token = _acting_for.set(owner)
    try:
        return function(*args, **kwargs)
    finally:
        _acting_for.reset(token)


def _popen(original: Callable[..., None], popen: Any, /, *args: object, **kwargs: Any) -> None:
    owner = _owner()
    if owner is not None and len(args) <= 10:  # `env` is the eleventh
        environment = os.environ if kwargs.get("env") is None else kwargs["env"]
        kwargs["env"] = {**environment, MARK: owner.mark()}
    original(popen, *args, **kwargs)
    if owner is not None:
        owner.note(popen.pid)


def _system(original: Callable[[Any], int], /, command: Any) -> int:
    if (owner := _owner()) is not None:
        command = f"export {MARK}={owner.mark()}; exec /bin/sh -c {shlex.quote(os.fsdecode(command))} sh"
    return original(command)


def _returning_pid(original: Callable[..., int], /, *args: object, **kwargs: object) -> int:
    pid = original(*args, **kwargs)
    if pid and (owner := _owner()) is not None:
        owner.note(pid)
    return pid


def _start_process(original: Callable[[Any], None], process: Any, /) -> None:
    original(process)
    if (owner := _owner()) is not None:
        owner.note(process.pid)


def _noting_owner(original: Callable[..., None], made: object, /, *args: object, **kwargs: object) -> None:
    setattr(made, _OWNER, _owner())
    original(made, *args, **kwargs)


def _submit_to_threads(
    original: Callable[..., object],
    pool: object,
    function: Callable[..., object],
    /,
    *args: object,
    **kwargs: object,
) -> object:
    """A pool's thread works for one job after another, whichever made it."""
    return original(pool, partial(_call_for, _owner(), function), *args, **kwargs)


def _submit_to_processes(
    original: Callable[..., object], pool: object, /, *args: object, **kwargs: object
) -> object:
    """A pool starts its processes on demand, and they belong to whoever made the pool."""
    return _call_for(getattr(pool, _OWNER, None), original, pool, *args, **kwargs)
