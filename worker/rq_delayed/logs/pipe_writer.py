"""Writes to a pipe, a socket or a terminal whose reader may stop, and keeps no writer waiting for good.

While the reader takes anything at all, a write waits for it as usual, and nothing is lost. Once it has
stopped, writes return at once: a thread holds their bytes for its return, and what doesn't fit is counted.
So no thread stays blocked while it holds a logging handler's lock.
"""

import atexit
import ctypes
import errno
import math
import mmap
import os
import select
from _thread import allocate_lock, start_new_thread  # these three now, before gevent can replace them
from collections import deque
from contextlib import suppress
from select import poll
from time import monotonic, sleep

STALL_SECONDS = 1  # a reader that takes nothing for this long has stopped
EXIT_STALL_SECONDS = 10  # the same for a process that is about to end, and to lose what it holds
BACKLOG_BYTES = 8 << 20
_POLL_SECONDS = 0.005
_NOWAIT = getattr(os, "RWF_NOWAIT", 0)

# In shared memory, so that the supervisor can report what its job processes have lost.
lost_lines = ctypes.c_int64.from_buffer(mmap.mmap(-1, 8))


class PipeWriter:
    exit_at = math.inf  # by `time.monotonic`: no exit waits for the reader beyond it

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._has_nowait = descriptor, bool(_NOWAIT)
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._backlog: deque[bytes] = deque()
        self._kept = self._sent = 0  # bytes that have entered and left the backlog
        self._sender = allocate_lock()
        self._read_at = 0.0  # when the reader last took some of it
        self._waits_at_exit = False

    def has_room(self) -> bool:
        return not self._backlog and self._wait_for_room(0)

    def write(self, content: memoryview) -> None:
        if self._backlog:
            self._keep_pace(len(content))
        while content and not self._backlog:
            if not (written := self._write_some(content)):
                self._read_at = monotonic() - STALL_SECONDS
                break
            content = content[written:]
        if content:
            self._keep(bytes(content))

    def _keep_pace(self, size: int) -> None:
        """A reader that is back takes as much as a writer adds, so that it can catch up."""
        goal = self._sent + size
        while (self._sent < goal or self._is_full()) and self._is_being_read(STALL_SECONDS):
            sleep(_POLL_SECONDS)

    def _is_full(self) -> bool:
        return self._kept - self._sent >= BACKLOG_BYTES

    def _is_being_read(self, seconds: float) -> bool:
        return bool(self._backlog) and monotonic() - self._read_at < seconds

    def _keep(self, content: bytes) -> None:
        if self._is_full():
            lost_lines.value += content.count(b"\n")
        else:
            self._backlog.append(content)
            self._kept += len(content)
        if not self._waits_at_exit:  # not earlier, as each of our processes starts with no exit handlers
            self._waits_at_exit = True
            atexit.register(self._wait_at_exit)
        if not self._sender.locked():
            with suppress(RuntimeError):  # no thread can be started now, so the next write tries again
                start_new_thread(self._send_backlog, ())

    def _send_backlog(self) -> None:
        while self._backlog and self._sender.acquire(blocking=False):
            try:
                while self._backlog:
                    self._send(memoryview(self._backlog[0]))
                    self._backlog.popleft()
            finally:
                self._sender.release()

    def _send(self, content: memoryview) -> None:
        while content:
            try:
                written = self._write_some(content)
            except OSError:  # whoever wrote it can't be told any more
                written = len(content)
            if written:
                content, self._read_at = content[written:], monotonic()
                self._sent += written

    def _wait_at_exit(self) -> None:
        while self._is_being_read(EXIT_STALL_SECONDS) and monotonic() < self.exit_at:
            sleep(_POLL_SECONDS)
        lost_lines.value += sum(each.count(b"\n") for each in tuple(self._backlog))

    def _write_some(self, content: memoryview) -> int:
        """Returns 0 if the reader has stopped. O_NONBLOCK would also hold for the subprocesses of jobs."""
        while self._has_nowait or self._wait_for_room():
            try:
                if self._has_nowait:
                    return os.pwritev(self._descriptor, [content], -1, _NOWAIT)
                return os.write(self._descriptor, content[: select.PIPE_BUF])  # a pipe has room for this much
            except BlockingIOError:
                if not self._wait_for_room():
                    break
            except ConnectionError:  # the reader has gone for good, which is no fault of a job's
                return len(content)
            except OSError as error:
                if not self._has_nowait or error.errno == errno.EBADF:
                    raise
                self._has_nowait = False  # a terminal, or an older kernel
        return 0

    def _wait_for_room(self, seconds: float = STALL_SECONDS) -> bool:
        waiting = poll()
        waiting.register(self._descriptor, select.POLLOUT)
        return bool(waiting.poll(seconds * 1000))
