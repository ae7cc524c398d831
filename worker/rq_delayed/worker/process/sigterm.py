"""What SIGTERM and SIGINT do to a job process."""

import os
import signal
from collections.abc import Callable
from time import monotonic, sleep  # now, before gevent can replace them

from rq_delayed.worker.shared import Flags

# systemd signals every process of a service, and a busy supervisor may get to its own signal this much later.
DRAIN_WAIT_SECONDS = 2
LOOK_SECONDS = 0.005


def handle_signals(flags: Flags, stop_claiming: Callable[[], None], runs_own_job: Callable[[], bool]) -> None:
    """A SIGTERM kills a job's own process, as it does RQ's work horse, unless it is part of a drain."""

    def on_signal(signum: int, frame: object) -> None:
        stop_claiming()
        if signum == signal.SIGTERM and runs_own_job() and not _drain_follows(flags):
            signal.signal(signum, signal.SIG_DFL)
            os.kill(os.getpid(), signum)

    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, on_signal)


def restore_defaults() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _drain_follows(flags: Flags) -> bool:
    """Blocks the main thread, so that a job which has signalled itself goes no further."""
    until = monotonic() + DRAIN_WAIT_SECONDS
    while not flags.draining and monotonic() < until:
        sleep(LOOK_SECONDS)
    return bool(flags.draining)
