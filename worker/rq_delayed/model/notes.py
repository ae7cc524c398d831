"""What a running attempt has told people: how far it has come, and the last lines that it has logged."""

import json
import time
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from rq_delayed.model import keys
from rq_delayed.model.claims import Claim
from rq_delayed.model.masking import mask_text

LOG_BYTES = 16 * 1024
LINE_OVERHEAD = 32  # its time and its separators


@dataclass(frozen=True)
class Progress:
    """What a job has reported with `progress()`, as `queue.progress` returns it."""

    done: float
    """How much the job has done."""
    total: float | None
    """How much there is to do, if the job has said so."""
    message: str | None
    """The job's latest message, if it has given one."""
    at: datetime
    """When this report was stored."""

    @property
    def fraction(self) -> float | None:
        """The share that is done, from 0 to 1, or None if there is no total."""
        if self.total is None:
            return None
        return min(1.0, self.done / self.total) if self.total else 1.0

    def __str__(self) -> str:
        amount = f"{self.done:,}" + ("" if self.total is None else f" of {self.total:,}")
        return f"{amount}: {self.message}" if self.message else amount

    @classmethod
    def read(cls, stored: bytes) -> Self:
        done, total, message, at = json.loads(stored.partition(b" ")[2])
        return cls(done, total, message or None, datetime.fromtimestamp(at, UTC))


@dataclass(frozen=True)
class KeptLog:
    started: float  # of its attempt
    text: str

    @classmethod
    def read(cls, stored: bytes) -> Self:
        _, started, text = stored.split(b" ", 2)
        return cls(float(started), text.decode(errors="replace"))


class Notes:
    """It has no lock, though the job's threads share it: a timeout may be raised at any point."""

    __slots__ = ("_is_cut", "_lines", "_size", "_stamp", "_started", "execution", "is_unsaved", "progress")

    def __init__(self, claim: Claim) -> None:
        self.execution, self._started = claim.execution, claim.started
        self._stamp = claim.fields.get(b"created_at", b"")  # see `STAMPED` in store/jobs/job.lua
        self.progress: tuple[float | None, float | None, str | None] = (None, None, None)
        self.is_unsaved = self._is_cut = False
        self._lines: deque[tuple[float, str]] = deque()
        self._size = 0

    def add_line(self, logged_at: float, line: str) -> None:
        if len(line) > LOG_BYTES // 2:  # masked first, or a secret could lose the name that gives it away
            line = mask_text(line[: 4 * LOG_BYTES])[: LOG_BYTES // 2] + "…"
        self._lines.append((logged_at, line))
        self._size += len(line) + LINE_OVERHEAD
        while self._size > LOG_BYTES and len(self._lines) > 1:
            self._size -= len(self._lines.popleft()[1]) + LINE_OVERHEAD
            self._is_cut = True

    def _stored_progress(self) -> bytes:
        return b"%s %s" % (self._stamp, json.dumps([*self.progress, round(time.time(), 3)]).encode())

    def fields(self, *, with_log: bool) -> dict[bytes, bytes]:
        """For the job's hash."""
        fields = {} if self.progress[0] is None else {keys.PROGRESS_FIELD: self._stored_progress()}
        if with_log and self._lines:
            fields[keys.LOG_FIELD] = b"%s %.6f %s" % (self._stamp, self._started, self._log())
        return fields

    def _log(self) -> bytes:
        lines = (
            f"{datetime.fromtimestamp(at, UTC).isoformat(' ', 'milliseconds')[:-6]}Z {mask_text(line)}"
            for at, line in self._lines.copy()
        )
        log = "\n".join(lines).encode(errors="backslashreplace")
        return "…\n".encode() + log[4 - LOG_BYTES :] if self._is_cut or len(log) > LOG_BYTES else log
