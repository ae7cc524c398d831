"""The process that calls the worker class's methods which belong to no job, such as `heartbeat`.

It holds no lease and no job, so whatever they do can't hold up either. An app that overrides none has none.
"""

import logging
import os
import select
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from rq_delayed.rq_adapter.lifecycle import MethodCall
from rq_delayed.worker.app import App, entered
from rq_delayed.worker.exit_handlers import run_exit_handlers
from rq_delayed.worker.process import sigterm
from rq_delayed.worker.shared import FAILURE_BYTES, Flags

log = logging.getLogger(__name__)


def run_lifecycle_process(app: App, flags: Flags, channel: Connection) -> NoReturn:
    """`channel` brings one call at a time, and at last None. The answer to each is its error, or ""."""
    pid, workers = os.getpid(), app.host.registered_workers(flags.supervisor_pid)
    app.host.on_stop_request(flags.ask_for_drain)
    for signum in (signal.SIGTERM, signal.SIGINT):  # a method may stop its worker by signalling itself
        signal.signal(signum, lambda *_: flags.ask_for_drain())
    os.register_at_fork(after_in_child=sigterm.restore_defaults)
    with suppress(EOFError, ConnectionError):  # the supervisor has gone
        while call := _receive(channel):
            failure = ""
            try:
                with entered(app.framework_contexts):
                    workers.call(call)
            except BaseException as error:
                log.exception("The worker class's %s raised", call.method)
                if isinstance(error, SystemExit) and call.method != "register_birth":
                    os._exit(error.code if isinstance(error.code, int) else 1)  # which ends the worker
                failure = f"{type(error).__name__}: {error}"[:FAILURE_BYTES]
            if os.getpid() != pid:  # the method has forked
                os._exit(0)
            channel.send(failure)
        run_exit_handlers()
        channel.send("")
    os._exit(0)


def _receive(channel: Connection) -> MethodCall | None:
    select.select([channel], [], [])  # under gevent, this lets the app's greenlets run meanwhile
    call: MethodCall | None = channel.recv()
    return call
