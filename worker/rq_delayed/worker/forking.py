"""Starts and ends the worker's own processes."""

import atexit
import ctypes
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from rq_delayed.system.threads import vital
from rq_delayed.worker import greenlets

# gevent's would tell of a child's exit only while its loop runs, which it may never do here.
_real_fork, waitpid = os.fork, os.waitpid

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
_parent = 0  # the pid of the process that has forked this one


def fork(name: str, run: Callable[[], object]) -> int:
    global _parent
    sys.stdout.flush()  # or the child would write it again
    own = os.getpid()
    if pid := _real_fork():
        return pid
    _parent = own
    greenlets.after_fork()
    atexit._clear()  # each process runs its own: the parent's may delete what the parent still needs
    vital(name, run)()
    os._exit(0)


def die_with_parent() -> None:
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != _parent:  # it has died already, so that signal will never come
        os._exit(1)


def kill_group(pid: int) -> None:
    """Kills a process and what it started, so that nothing of an attempt outlives it."""
    for kill in (os.kill, os.killpg):  # the group exists only once the process has run
        with suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
