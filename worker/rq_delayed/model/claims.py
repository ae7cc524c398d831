"""A claimed job as Redis returns it. Most never become an `rq.Job`."""

import time
import zlib
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from rq_delayed.model import keys
from rq_delayed.model.text import pairs, text

# Once recording a termination has failed this often, it is recorded without the job's callbacks, which are
# the likeliest cause. After one more, it is recorded without any of the app's code.
TRIES_WITH_CALLBACKS = 2
# Unpacked. A call of up to this size is read at once, by whichever thread has the claim.
SMALL_PAYLOAD_BYTES = 64 * 1024


class TerminationKind(StrEnum):
    TIMEOUT = "timeout"
    STOPPED = "stopped"  # by a stop command
    KILLED = "killed"  # by a kill-horse command
    INTERRUPTED = "interrupted"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Termination:
    """Why an attempt ended from outside, and not by its own code."""

    kind: TerminationKind
    detail: str
    failed_tries: int = 0  # how often recording it has itself killed or stalled a process


class Claim:
    __slots__ = (
        "_claimed",
        "_payload",
        "execution",
        "fields",
        "function",
        "left_out",
        "queue",
        "started",
        "termination",
    )

    def __init__(
        self,
        now: float,
        execution: bytes,
        queue: bytes,
        job: list[bytes],
        left_out: list[bytes] | None = None,
        record: list[bytes] | None = None,
    ) -> None:
        self.execution, self.queue = text(execution), text(queue)
        self.fields = dict(zip(items := iter(job), items))  # noqa: B905  # `pairs`, at half its cost
        # The size of each field that is too large to come with the claim: see large_values.py.
        self.left_out = {name: int(size) for name, size in pairs(left_out)} if left_out else None
        self._payload: bytes | None = None
        self.function: str | None = None  # its name, once the payload has been read
        self.started = now  # by Redis's clock
        self.termination: Termination | None = None
        if record is not None:
            stored = dict(pairs(record))
            self.started = float(stored.get(b"created_at", now))
            self.termination = Termination(
                TerminationKind(text(stored.get(keys.TERMINATION_FIELD, b"crashed"))),
                text(stored.get(keys.DETAIL_FIELD, b"the record of why is gone")),
                int(stored.get(keys.TRIES_FIELD, 0)),
            )
        self._claimed = time.monotonic() - (now - self.started)

    def as_plain(self) -> tuple[object, ...]:
        """For another process, which need then look up no class to unpickle it."""
        return (
            self._claimed, self._payload, self.execution, self.fields, self.function, self.left_out,
            self.queue, self.started, self.termination,
        )  # fmt: skip

    @classmethod
    def from_plain(cls, plain: tuple[Any, ...]) -> "Claim":
        claim = cls.__new__(cls)
        (
            claim._claimed, claim._payload, claim.execution, claim.fields, claim.function, claim.left_out,
            claim.queue, claim.started, claim.termination,
        ) = plain  # fmt: skip
        return claim

    def payload(self) -> bytes:
        """The serialized call. Raises if the job is damaged."""
        return self._payload or zlib.decompress(self.fields[b"data"])

    def unpack_if_small(self, most_bytes: int = SMALL_PAYLOAD_BYTES) -> bool:
        """Spares the job's thread a switch to the next: zlib lets go of the GIL for any size."""
        if not self._payload:
            stream = zlib.decompressobj()
            try:
                payload = stream.decompress(self.fields.get(b"data", b""), most_bytes)
            except zlib.error:
                return False  # `payload` raises it where that is recorded
            self._payload = payload if stream.eof else None
        return bool(self._payload)

    @property
    def job_id(self) -> str:
        return self.execution.rpartition(":")[0]

    @property
    def execution_id(self) -> str:
        return self.execution.rpartition(":")[2]

    @property
    def description(self) -> str:
        return text(self.fields.get(b"description", b""))

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._claimed

    @property
    def now(self) -> float:
        """By Redis's clock, whatever this machine's says."""
        return self.started + time.monotonic() - self._claimed

    @property
    def lateness(self) -> float | None:
        """None for a job that has been started before, and one that doesn't say when it was due."""
        try:
            if due := self.fields.get(keys.DUE_FIELD):
                # A due time such as `datetime.min` only means "first", and would swamp the histogram's sum.
                return max(0.0, self.started - float(due)) if float(due) > 0 else None
            if not self.fields.get(b"last_heartbeat"):
                enqueued = datetime.fromisoformat(self.fields[b"enqueued_at"].decode())
                return max(0.0, self.started - enqueued.timestamp())
        except (KeyError, ValueError):
            pass
        return None
