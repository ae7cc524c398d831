"""The process that loads the app and forks the job processes.

It keeps the app's code out of the supervisor, and the supervisor's threads out of every fork.
"""

import gc
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn

from rq_delayed.connection.clients import RedisSettings
from rq_delayed.errors import SetupError
from rq_delayed.store.leases import round_trips
from rq_delayed.store.scripts import script
from rq_delayed.worker.app import App, load_app
from rq_delayed.worker.exit_handlers import run_exit_handlers
from rq_delayed.worker.forking import die_with_parent, fork, kill_group, waitpid
from rq_delayed.worker.job_process import run_job_process
from rq_delayed.worker.lifecycle_process import run_lifecycle_process
from rq_delayed.worker.patches.all_tasks import hide_other_jobs_tasks
from rq_delayed.worker.patches.gevent_hook import GeventHook
from rq_delayed.worker.patches.spawning import track_spawning
from rq_delayed.worker.process.watchdog import WatchdogPenalty
from rq_delayed.worker.settings import WorkerSettings
from rq_delayed.worker.shared import LIFECYCLE_INDEX, Phase, Report, Shared

_real_signal = signal.signal  # now, before gevent can replace it

_INDEX_BYTES = 2
# After any other exit, a job may have been cut short, and what it started must end too.
_LEFT_NOTHING_RUNNING = (Phase.DONE, Phase.OUT_OF_JOBS)


@dataclass(frozen=True)
class Loaded:
    changes: Mapping[str, Any]  # to the worker's settings
    lifecycle_methods: Sequence[str]  # of the worker class, for which it needs a lifecycle process


@dataclass(frozen=True)
class Exited:
    index: int
    code: int  # negative for a signal


class ForkServer:
    """The supervisor's end. Make it before any thread."""

    def __init__(self, settings: WorkerSettings, shared: Shared) -> None:
        self.pipe, far_end = Pipe()
        self._requests, requests = socket.socketpair()

        def run() -> None:
            self.pipe.close()
            self._requests.close()
            _serve(far_end, requests, settings, shared)

        _warm_up()
        gc.freeze()
        self._pid = _fork("fork server", run)
        far_end.close()
        requests.close()

    def fork(self, index: int) -> Connection:
        """Asks for a job process that writes this report. Returns a channel to it, for use at once."""
        channel, far_end = Pipe()
        with far_end, suppress(OSError):  # `exits` will tell that it has died
            socket.send_fds(self._requests, [index.to_bytes(_INDEX_BYTES)], [far_end.fileno()])
        return channel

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

    def stop(self, seconds: float) -> None:
        """Gives the app's exit handlers this long."""
        until = time.monotonic() + seconds
        self._requests.close()
        with suppress(EOFError, OSError):
            while self.pipe.poll(max(0, until - time.monotonic())) and self.pipe.recv():
                pass

    def kill(self) -> None:
        kill_group(self._pid)


def kill_job_process(report: Report) -> None:
    """With its work horse, and the groups of both."""
    for pid in report.pids:
        kill_group(pid)


def _fork(name: str, run: Callable[[], None]) -> int:
    def run_in_session() -> None:
        os.setsid()  # a signal to the supervisor's process group, such as Ctrl-C, must not reach jobs
        run()

    return fork(name, run_in_session)


def _serve(pipe: Connection, requests: socket.socket, settings: WorkerSettings, shared: Shared) -> None:
    _outlive_signals()
    track_spawning()
    hide_other_jobs_tasks()
    GeventHook(concurrency=settings.concurrency)

    def serve(app: App) -> None:
        _outlive_signals()  # the app may have set handlers of its own
        gc.freeze()  # the collector would otherwise copy the app's pages into every job process
        _fork_on_request(pipe, requests, app, replace(settings, **app.changes), shared)
        run_exit_handlers()
        with suppress(ConnectionError):
            pipe.send(None)  # rather than the pipe's end, which a process of the app's may hold open

    def give_up(error: SetupError) -> NoReturn:
        pipe.send(error)
        os._exit(1)

    load_app(settings, shared.flags.trouble, WatchdogPenalty, serve, give_up)


def _warm_up() -> None:
    """Loads what each of the worker's processes would on its way to Redis, so that all share those pages."""
    for name in (round_trips.SCRIPT, "leases.renew"):
        script(name, False)
    with suppress(OSError):
        socket.getaddrinfo("localhost", None)  # the resolver's libraries, and the codec for host names
    RedisSettings(url="redis://localhost").connect()  # only makes a client


def _outlive_signals() -> None:
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: None)  # not SIG_IGN, which the app's subprocesses would inherit
    signal.pthread_sigmask(signal.SIG_SETMASK, set())


def _fork_on_request(
    pipe: Connection, requests: socket.socket, app: App, settings: WorkerSettings, shared: Shared
) -> None:
    """Returns once the supervisor has stopped, or died."""
    signals, wakeup_fd = os.pipe()
    os.set_blocking(wakeup_fd, False)
    signal.set_wakeup_fd(wakeup_fd)
    _real_signal(signal.SIGCHLD, lambda *_: None)
    indexes: dict[int, int] = {}

    def become_job_process(index: int, channel: Connection) -> NoReturn:
        die_with_parent()
        shared.reports[index].pid = os.getpid()  # before anything else in its report
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        pipe.close()
        requests.close()
        if index == LIFECYCLE_INDEX:
            run_lifecycle_process(app, shared.flags, channel)
        run_job_process(app, settings, shared.flags, shared.reports[index], channel)

    def start(index: int, channel: Connection) -> None:
        try:
            pid = _fork("job process", partial(become_job_process, index, channel))
        except OSError as error:
            shared.reports[index].fail(f"can't fork a job process: {error.strerror}")
            pipe.send(Exited(index, 1))
        else:
            shared.reports[index].pid, indexes[pid] = pid, index

    def reap() -> None:
        for pid in list(indexes):
            ended, status = waitpid(pid, os.WNOHANG)
            if ended:
                index = indexes.pop(pid)
                if shared.reports[index].phase not in _LEFT_NOTHING_RUNNING or shared.flags.interrupting:
                    kill_job_process(shared.reports[index])
                pipe.send(Exited(index, os.waitstatus_to_exitcode(status)))

    with suppress(ConnectionError):
        pipe.send(Loaded(app.changes, app.host.methods.lifecycle))
        while True:
            ready = wait([requests, signals])
            if signals in ready:
                os.read(signals, 4096)
            reap()
            if requests in ready:
                index, descriptors, _, _ = socket.recv_fds(requests, _INDEX_BYTES, 1)
                if not index:
                    break
                os.set_inheritable(descriptors[0], False)
                with Connection(descriptors[0]) as channel:
                    start(int.from_bytes(index), channel)
    for each in indexes.values():  # nobody renews their leases any more
        kill_job_process(shared.reports[each])
