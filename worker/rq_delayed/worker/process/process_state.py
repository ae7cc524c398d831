"""Undoes what jobs set for a whole process: signal handlers, blocked signals and sockets' default timeout.

What a module sets as it is imported stays, since no later job imports it again.
"""

import _signal  # type: ignore[import-not-found]  # its `getsignal` makes no enum, and is many times faster
import signal
import socket
from _thread import get_ident  # now, before gevent can replace it
from typing import Any

from rq_delayed.worker.background import own_tasks
from rq_delayed.worker.patches import import_time_calls
from rq_delayed.worker.shared import STOP_SIGNAL

_SIGNALS = sorted(map(int, signal.valid_signals()))
_WORKERS_SIGNALS = (signal.SIGTERM, signal.SIGINT, STOP_SIGNAL)
# With its handler gone, such a timer would kill the process.
_TIMERS = {signal.SIGPROF: signal.ITIMER_PROF, signal.SIGVTALRM: signal.ITIMER_VIRTUAL}


def _handlers() -> list[Any]:
    return list(map(_signal.getsignal, _SIGNALS))


class ProcessState:
    def __init__(self, main_thread: int) -> None:
        self._handlers, self._socket_timeout = _handlers(), socket.getdefaulttimeout()
        self._blocked = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        self._main_thread = main_thread
        import_time_calls.watch(on_signal=self._keep_handler, on_socket_timeout=self._keep_socket_timeout)

    def restore(self) -> None:
        """Only while no job runs."""
        if socket.getdefaulttimeout() != self._socket_timeout:
            socket.setdefaulttimeout(self._socket_timeout)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._blocked)
        if _handlers() == self._handlers:
            return
        if get_ident() == self._main_thread:
            self._restore_handlers()
        elif own_tasks.shared_loop:  # which has the only thread that may set them
            own_tasks.shared_loop.call_soon_threadsafe(self._restore_handlers)

    def _restore_handlers(self) -> None:
        for signum, kept, found in zip(_SIGNALS, self._handlers, _handlers(), strict=True):
            if found != kept and kept is not None:  # None is native code's, which Python can't set
                if signum in _TIMERS:
                    signal.setitimer(_TIMERS[signal.Signals(signum)], 0)
                signal.signal(signum, kept)

    def _keep_handler(self, signum: int) -> None:
        if signum not in _WORKERS_SIGNALS:
            self._handlers[_SIGNALS.index(signum)] = _signal.getsignal(signum)

    def _keep_socket_timeout(self, seconds: float | None) -> None:
        self._socket_timeout = seconds
