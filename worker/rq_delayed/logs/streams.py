"""Standard output and error that no job can take away from the jobs after it, or from the log."""

import errno
import fcntl
import io
import os
import stat
import sys
from contextlib import suppress
from time import monotonic
from typing import Any, TextIO

from rq_delayed.logs.pipe_writer import PipeWriter

LOOK_SECONDS = 0.002

_copies: dict[int, int] = {}  # a private copy of descriptors 1 and 2
_writers: dict[int, PipeWriter] = {}  # for those copies that have a reader, unlike a file


class _File(io.FileIO):
    """Can't be closed, as it otherwise is by any wrapper round it that is garbage-collected."""

    def close(self) -> None:
        pass

    def write(self, data: Any) -> int:
        descriptor = self.fileno()
        # Another thread may close the number at any moment, so the copy is used wherever it is as good.
        if descriptor in _copies and not _is_redirected(descriptor):
            descriptor = _copies[descriptor]
        content = memoryview(data).cast("B")
        if writer := _writers.get(descriptor):
            writer.write(content)
            return len(content)
        written = 0
        while written < len(content):
            try:
                written += os.write(descriptor, content[written:])
            except OSError as error:
                if error.errno != errno.EBADF or descriptor not in _copies:
                    raise
                descriptor = _copies[descriptor]
        return written


class _Text(io.TextIOWrapper):
    def close(self) -> None:
        self.flush()

    def detach(self) -> Any:
        self.flush()
        return self.buffer


def _is_standard(descriptor: int) -> bool:
    """False once it is closed, also if its number has gone to a socket or a file: those aren't inherited."""
    try:
        return os.get_inheritable(descriptor)
    except OSError:
        return False


def _is_redirected(descriptor: int) -> bool:
    """True also if the copy is gone, as in a forked child that has closed all other descriptors."""
    with suppress(OSError):
        if os.path.sameopenfile(descriptor, _copies[descriptor]):
            return False
    return _is_standard(descriptor)


def _open_like(stream: Any, descriptor: int) -> _Text:
    file = _File(descriptor, "w", closefd=False)
    file.name = stream.name
    text = _Text(
        file, stream.encoding, stream.errors, line_buffering=True, write_through=stream.write_through
    )
    text.mode = "w"  # type: ignore[misc]
    return text


def protected(stream: TextIO, descriptor: int) -> TextIO:
    """What takes the place of standard output or error. Call it once for each."""
    stream.flush()
    copy = _copies[descriptor] = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    if not stat.S_ISREG(os.fstat(copy).st_mode):
        _writers[copy] = _writer_to(copy) or PipeWriter(copy)
    return _open_like(stream, descriptor)


def _writer_to(descriptor: int) -> PipeWriter | None:
    """One pipe has one writer, which keeps its lines in order."""
    return next((each for copy, each in _writers.items() if os.path.sameopenfile(copy, descriptor)), None)


def are_read() -> bool:
    return all(writer.has_room() for writer in _writers.values())


def in_place_of(stream: Any) -> io.TextIOWrapper | None:
    """A stream that can't block for good, if this one leads to the same reader, as /dev/stdout does."""
    with suppress(AttributeError, OSError, ValueError):
        for copy in () if isinstance(stream, _Text) else _writers:
            if os.path.sameopenfile(copy, stream.fileno()):
                return _open_like(stream, copy)
    return None


def for_log() -> TextIO:
    """Standard error as it was at the start, wherever a job redirects descriptor 2."""
    return _open_like(sys.__stderr__, _copies[2]) if 2 in _copies else sys.stderr


class JobStreams:
    """Remembers the streams that the app has set up, to give each job the same."""

    def __init__(self) -> None:
        self._stdout, self._stderr = sys.stdout, sys.stderr
        self._look_at = 0.0

    def restore(self, *, others_run: bool) -> None:
        """Flushes after a job. A stream that was replaced stays so while it works and may be in use."""
        if not (_flush(sys.stdout) and others_run) and sys.stdout is not self._stdout:
            sys.stdout = self._stdout
            _flush(sys.stdout)
        if not (_flush(sys.stderr) and others_run) and sys.stderr is not self._stderr:
            sys.stderr = self._stderr
            _flush(sys.stderr)
        # Jobs that run beside it meet a closed descriptor anyway, so for them a look now and then will do.
        if (now := monotonic()) >= self._look_at or not others_run:
            self._look_at = now + LOOK_SECONDS
            for descriptor, copy in _copies.items():
                if not _is_standard(descriptor):
                    _reopen(descriptor, copy)


def _flush(stream: TextIO) -> bool:
    try:
        stream.flush()
    except Exception:  # a job can put anything there
        return False
    return not getattr(stream, "closed", False)


def _reopen(descriptor: int, copy: int) -> None:
    """Only if the number is free. `dup2` would close whatever another thread has just opened under it."""
    with suppress(OSError):
        lowest_free = fcntl.fcntl(copy, fcntl.F_DUPFD, descriptor)
        if lowest_free != descriptor:
            os.close(lowest_free)
