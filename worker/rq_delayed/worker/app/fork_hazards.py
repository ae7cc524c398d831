"""Warns of what the loaded app holds that a fork breaks: threads are lost, and connections are shared."""

import gc
import logging
import os
import socket
import stat
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from redis.connection import AbstractConnection

log = logging.getLogger(__name__)

# These packages start their threads anew in a forked process.
_RESTART_THEIR_THREADS = ("rq_delayed", "sentry_sdk", "opentelemetry", "ddtrace")
_HARMLESS_NATIVE_THREADS = ("jemalloc_bg_thd",)
THREAD_EXIT_SECONDS = 0.5  # Linux still lists a thread for a moment after it has been joined


def warn_of_threads() -> None:
    # A dummy stands for a thread that `threading` did not start, and stays listed after that has ended.
    threads = [each for each in threading.enumerate() if not isinstance(each, threading._DummyThread)]
    names = [repr(each.name) for each in threads if each is not threading.current_thread() and _is_lost(each)]
    # The main thread's `native_id` is still that of the process which this one was forked from.
    if native := _lost_native_threads({os.getpid(), *(each.native_id for each in threads)}):
        names.append(f"{native} outside Python, as OpenMP's are")
    if names:
        log.warning(
            "The app has started threads while loading: %s. Job processes are forked without them, so what "
            "they do is left undone, and a job that waits for them hangs. Start them in a --lifespan",
            ", ".join(names),
        )


def _is_lost(thread: threading.Thread) -> bool:
    modules = (type(thread).__module__, getattr(getattr(thread, "_target", None), "__module__", None))
    return not any(str(module).partition(".")[0] in _RESTART_THEIR_THREADS for module in modules)


def _lost_native_threads(of_python: set[int | None]) -> int:
    # gevent's own threads look native, and it starts them anew after a fork.
    if "gevent.threadpool" in sys.modules or not (before := _thread_ids() - of_python):
        return 0
    # A library that is ready for forks, such as NumPy's OpenBLAS, ends its threads before each.
    if not (pid := os.fork()):
        os._exit(0)
    with suppress(ChildProcessError):  # the app may ignore SIGCHLD
        os.waitpid(pid, 0)
    deadline = time.monotonic() + THREAD_EXIT_SECONDS
    while (left := before & _thread_ids()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return len(left)


def _thread_ids() -> set[int]:
    """Only Linux tells."""
    found = set()
    for task in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # it has ended
            if (task / "comm").read_text(errors="replace").strip() not in _HARMLESS_NATIVE_THREADS:
                found.add(int(task.name))
    return found


def open_sockets() -> set[int]:
    found = set()
    with suppress(OSError):
        for descriptor in [int(path.name) for path in Path("/dev/fd").iterdir()]:
            with suppress(OSError):  # the listing's own
                if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                    found.add(descriptor)
    return found


def warn_of_connections(inherited: set[int]) -> None:
    """`inherited` are the sockets that were open before the app was loaded."""
    peers = {descriptor: peer for descriptor in open_sockets() - inherited if (peer := _peer(descriptor))}
    for each in gc.get_objects() if peers else ():
        # redis-py connects anew after a fork. `isinstance` would wake lazy objects.
        if issubclass(type(each), AbstractConnection) and (opened := getattr(each, "_sock", None)):
            peers.pop(opened.fileno(), None)
    if peers:
        log.warning(
            "The app has left connections open while loading, to %s. All job processes would share them, and "
            "could read each other's replies. Close them, or open them in a --lifespan",
            ", ".join(sorted(set(peers.values()))),
        )


def _peer(descriptor: int) -> str | None:
    with suppress(OSError):
        was_blocking = os.get_blocking(descriptor)
        opened = socket.socket(fileno=descriptor)
        try:
            peer = opened.getpeername() if opened.type == socket.SOCK_STREAM else None
        finally:
            opened.detach()
            os.set_blocking(descriptor, was_blocking)  # a default timeout changes it
        return f"{peer[0]}:{peer[1]}" if isinstance(peer, tuple) else os.fsdecode(peer or "")
    return None
