"""Tells which attempt starts a process or a thread, so that it can end with that attempt and with no other.

The kernel can't: all are children of the one job process. So the standard library's ways to start one are
wrapped, and so are its ways to hand work to a thread.
"""

import ctypes
import operator
import os
import shlex
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial, wraps
from itertools import takewhile
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from rq_delayed.model.attempts import current_attempt
from rq_delayed.model.notes import Notes
from rq_delayed.worker.background.spawned import Spawned
from rq_delayed.worker.background.subprocesses import MARK

T = TypeVar("T")

_OWNER = "_rq_delayed_owner"  # on a thread or a pool: the record of the attempt that made it
_acting_for: ContextVar[Spawned | None] = ContextVar("acting_for")
_ENVIRON: Any = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")


def track_spawning() -> None:
    """Call it before the app is imported, which may keep references to these functions."""
    _wrap(subprocess.Popen, "__init__", _popen)
    _wrap(os, "system", _system)
    for name in ("fork", "posix_spawn", "posix_spawnp"):
        _wrap(os, name, _returning_pid)
    _wrap(BaseProcess, "start", _start_process)
    _wrap(threading.Thread, "start", _start_thread)
    _wrap(ThreadPoolExecutor, "submit", _submit_to_threads)
    _wrap(ProcessPoolExecutor, "__init__", _noting_owner)
    _wrap(ProcessPoolExecutor, "submit", _submit_to_processes)


def _wrap(holder: object, name: str, wrapper: Callable[..., object]) -> None:
    original = getattr(holder, name)

    @wraps(original)
    def wrapped(*args: object, **kwargs: object) -> object:
        return wrapper(original, *args, **kwargs)

    setattr(holder, name, wrapped)


def _owner() -> Spawned | None:
    """Where what is started now belongs."""
    if attempt := current_attempt.get():
        if attempt.spawned is None:
            attempt.spawned = Spawned(attempt.take_notes())
        return _acting_for.get(attempt.spawned)
    return _acting_for.get(getattr(threading.current_thread(), _OWNER, None))


def own_notes() -> Notes | None:
    """Of the attempt that the running code works for, also in a pool of threads."""
    attempt = current_attempt.get()
    if attempt and not attempt.spawned:
        return attempt.notes or attempt.take_notes()
    # A thread that one job has started may work for others too.
    owner = _owner() if attempt or Spawned.is_only_job else _acting_for.get(None)
    return owner.notes if owner else None


def _call_for(owner: Spawned | None, function: Callable[..., T], /, *args: object, **kwargs: object) -> T:
    token = _acting_for.set(owner)
    try:
        return function(*args, **kwargs)
    finally:
        _acting_for.reset(token)


def _inherited_environment() -> dict[str, str]:
    """`os.environ` misses what `os.putenv` and C libraries have set."""
    # No Python runs during this copy, so no other thread can free what is being read.
    entries = list(takewhile(partial(operator.is_not, None), _ENVIRON))
    parts = (os.fsdecode(entry).partition("=") for entry in reversed(entries))
    return {name: value for name, has_value, value in parts if has_value}


def _popen(original: Callable[..., None], popen: Any, /, *args: object, **kwargs: Any) -> None:
    owner = _owner()
    if owner is not None and len(args) <= 10:  # `env` is the eleventh
        environment = _inherited_environment() if kwargs.get("env") is None else kwargs["env"]
        kwargs["env"] = {**environment, MARK: owner.subprocesses.mark()}
    original(popen, *args, **kwargs)
    if owner is not None:
        owner.subprocesses.note(popen.pid)


def _system(original: Callable[[Any], int], /, command: Any) -> int:
    if (owner := _owner()) is not None:
        mark = owner.subprocesses.mark()
        command = f"export {MARK}={mark}; exec /bin/sh -c {shlex.quote(os.fsdecode(command))} sh"
    return original(command)


def _returning_pid(original: Callable[..., int], /, *args: object, **kwargs: object) -> int:
    pid = original(*args, **kwargs)
    if pid and (owner := _owner()) is not None:
        owner.subprocesses.note(pid)
    return pid


def _start_process(original: Callable[[Any], None], process: Any, /) -> None:
    original(process)
    if (owner := _owner()) is not None:
        owner.subprocesses.note(process.pid)


def _noting_owner(original: Callable[..., None], made: object, /, *args: object, **kwargs: object) -> None:
    setattr(made, _OWNER, _owner())
    original(made, *args, **kwargs)


def _start_thread(original: Callable[..., None], thread: threading.Thread, /) -> None:
    _noting_owner(original, thread)
    if (owner := _owner()) is not None:
        owner.note_thread(thread)


def _submit_to_threads(
    original: Callable[..., "Future[Any]"],
    pool: object,
    function: Callable[..., object],
    /,
    *args: object,
    **kwargs: object,
) -> object:
    """A pool's thread works for one job after another, so it belongs to none."""
    work = partial(_call_for, _owner(), function)
    return _noted(_call_for(None, original, pool, work, *args, **kwargs))


def _submit_to_processes(
    original: Callable[..., "Future[Any]"], pool: object, /, *args: object, **kwargs: object
) -> object:
    """A pool starts its processes on demand, and they belong to whoever made the pool."""
    return _noted(_call_for(getattr(pool, _OWNER, None), original, pool, *args, **kwargs))


def _noted(future: "Future[Any]") -> "Future[Any]":
    if (owner := _owner()) is not None:
        owner.note_submitted(future)
    return future
