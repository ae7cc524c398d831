"""The process that loads the app and forks the job processes.

It keeps the app's code out of the supervisor, and the supervisor's threads out of every fork.
"""

import ctypes
import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn

from rq_delayed.errors import SetupError
from rq_delayed.threads import vital
from rq_delayed.worker.app import App, load_app
from rq_delayed.worker.process.main import JobProcess
from rq_delayed.worker.process.spawning import track_subprocesses
from rq_delayed.worker.process.watchdog import WatchdogPenalty
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import Order, Phase, Shared

PR_SET_PDEATHSIG = 1
# After any other exit, a job may have been cut short, and what it started must end too.
_LEFT_NOTHING_RUNNING = (Phase.DONE, Phase.OUT_OF_JOBS)


@dataclass(frozen=True)
class Loaded:
    changes: Mapping[str, Any]  # to the worker's settings


@dataclass(frozen=True)
class Exited:
    index: int
    code: int  # negative for a signal


class ForkServer:
    """The supervisor's end. Make it before any thread."""

    def __init__(self, settings: WorkerSettings, shared: Shared) -> None:
        self.pipe, far_end = Pipe()

        def run() -> None:
            self.pipe.close()
            _serve(far_end, settings, shared)

        self._pid = _fork("fork server", run)
        far_end.close()

    def order(self, order: Order) -> None:
        with suppress(OSError):  # `exits` will tell that it has died
            self.pipe.send(order)

    def loaded(self) -> Loaded | None:
        """Its first message, once that has come."""
        return next(self._messages(), None)

    def exits(self) -> Iterator[Exited]:
        return self._messages()

    def _messages(self) -> Iterator[Any]:
        try:
            while self.pipe.poll():
                message = self.pipe.recv()
                if isinstance(message, SetupError):
                    raise message
                yield message
        except (EOFError, OSError):
            raise SetupError("the process that holds the loaded app has died") from None

    def kill(self) -> None:
        kill_group(self._pid)


def kill_group(pid: int) -> None:
    """Kills a process and what it started, so that nothing of an attempt outlives it."""
    for kill in (os.kill, os.killpg):  # the group exists only once the process has run
        with suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)


def _fork(name: str, run: Callable[[], None]) -> int:
    sys.stdout.flush()  # or the child would write it again
    if pid := os.fork():
        return pid
    os.setsid()  # a signal to the supervisor's process group, such as Ctrl-C, must not reach jobs
    vital(name, run)()
    os._exit(0)


def _serve(pipe: Connection, settings: WorkerSettings, shared: Shared) -> None:
    _outlive_signals()
    track_subprocesses()

    def serve(app: App) -> None:
        _outlive_signals()  # the app may have set handlers of its own
        gc.freeze()  # the collector would otherwise copy the app's pages into every job process
        _fork_on_order(pipe, app, replace(settings, **app.changes), shared)

    def give_up(error: SetupError) -> NoReturn:
        pipe.send(error)
        os._exit(1)

    load_app(settings, shared.flags.trouble, WatchdogPenalty, serve, give_up)


def _outlive_signals() -> None:
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: None)  # not SIG_IGN, which the app's subprocesses would inherit
    signal.pthread_sigmask(signal.SIG_SETMASK, set())


def _fork_on_order(pipe: Connection, app: App, settings: WorkerSettings, shared: Shared) -> None:
    signals, wakeup_fd = os.pipe()
    os.set_blocking(wakeup_fd, False)
    signal.set_wakeup_fd(wakeup_fd)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    indexes: dict[int, int] = {}

    def become_job_process() -> NoReturn:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        pipe.close()
        JobProcess(order, app, app.session, settings, shared).run()

    try:
        pipe.send(Loaded(app.changes))
        while True:
            if signals in wait([pipe, signals]):
                os.read(signals, 4096)
            for pid in list(indexes):
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    index = indexes.pop(pid)
                    if shared.reports[index].phase not in _LEFT_NOTHING_RUNNING or shared.flags.interrupting:
                        kill_group(pid)
                    pipe.send(Exited(index, os.waitstatus_to_exitcode(status)))
            while pipe.poll():
                order: Order = pipe.recv()
                pid = shared.reports[order.index].pid = _fork("job process", become_job_process)
                indexes[pid] = order.index
    except (EOFError, ConnectionError):  # the supervisor is dead, and nobody renews the leases
        for pid in indexes:
            kill_group(pid)
