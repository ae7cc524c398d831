"""What wakes the supervisor, and the signals that begin its drain."""

import os
import signal
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from types import FrameType

from rq_delayed.worker.shared import POLL_SECONDS, Flags
from rq_delayed.worker.supervisor.drain import Drain


class Signals:
    def __init__(self, flags: Flags, grace_period: float) -> None:
        self._flags, self._grace_period = flags, grace_period
        self.drain: Drain | None = None
        self.reason = ""  # for the drain
        self._got_sigint = False
        self._wakeups, self._wakeup_fd = os.pipe()
        os.set_blocking(self._wakeup_fd, False)
        signal.set_wakeup_fd(self._wakeup_fd)
        signal.signal(signal.SIGTERM, self._on_signal)
        signal.signal(signal.SIGINT, self._on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM, signal.SIGINT})

    def begin_drain(self, reason: str) -> None:
        """Runs in a signal handler, so it logs nothing. A repeat keeps the first deadline."""
        self._flags.draining = True
        if not self.drain:
            self.drain, self.reason = Drain.starting_now(self._grace_period), reason

    def sleep(self, *pipes: Connection) -> None:
        """Until a signal, a call of `wake`, a message, or the next look at the shared memory."""
        if self._wakeups in wait([self._wakeups, *pipes], POLL_SECONDS):
            os.read(self._wakeups, 4096)

    def wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._wakeup_fd, b"\0")

    def _on_signal(self, signum: int, frame: FrameType | None) -> None:
        self.begin_drain(signal.Signals(signum).name)
        if signum == signal.SIGINT:
            if self._got_sigint and self.drain:
                self.drain = self.drain.brought_forward()
            self._got_sigint = True
