"""A claimed job, read only as far as needed: most never become an `rq.Job`."""

import time
import zlib
from base64 import b64encode
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from rq import Queue
from rq.serializers import Serializer

from rq_delayed.store import keys
from rq_delayed.store.scripts import pairs, text

# A larger result is recorded by itself, so that it holds up no batch.
BATCHED_RESULT_BYTES = 64 * 1024

# The success of a job that has one of these takes RQ's own code to record.
RICH_FIELDS = (b"success_callback_name", b"webhooks", b"repeats_left", b"rate_limit_key", b"dependency_id")

Call = tuple[str, Any, Any, dict[str, Any]]  # the function's name, its instance, args and kwargs
Success = tuple[str, int, str, str, str, str, bool]  # see exchange.lua


class VerdictKind(StrEnum):
    TIMEOUT = "timeout"
    STOPPED = "stopped"  # by a stop command
    KILLED = "killed"  # by a kill-horse command
    INTERRUPTED = "interrupted"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Verdict:
    """Why an attempt ended without the job's own say."""

    kind: VerdictKind
    detail: str
    failed_tries: int = 0  # how often recording it has itself killed or stalled a process


class Claim:
    __slots__ = ("_claimed", "execution", "fields", "queue", "started", "verdict")

    def __init__(
        self, now: float, execution: bytes, queue: bytes, job: list[bytes], record: list[bytes] | None = None
    ) -> None:
        self.execution = text(execution)
        self.queue = text(queue)
        self.fields = dict(pairs(job))
        self.started = now  # by Redis's clock
        self.verdict: Verdict | None = None
        if record:
            stored = dict(pairs(record))
            self.started = float(stored[b"created_at"])
            self.verdict = Verdict(
                VerdictKind(text(stored[keys.VERDICT_FIELD])),
                text(stored[keys.DETAIL_FIELD]),
                int(stored.get(keys.TRIES_FIELD, 0)),
            )
        self._claimed = time.monotonic() - (now - self.started)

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
    def lateness(self) -> float | None:
        """None for a job that has been started before, and one that doesn't say when it was due."""
        try:
            if due := self.fields.get(keys.DUE_FIELD):
                return max(0.0, self.started - float(due))
            if not self.fields.get(b"last_heartbeat"):
                enqueued = datetime.fromisoformat(self.fields[b"enqueued_at"].decode())
                return max(0.0, self.started - enqueued.timestamp())
        except (KeyError, ValueError):
            pass
        return None

    def timeout(self, queue_class: type[Queue]) -> int:
        return int(self.fields.get(b"timeout") or 0) or queue_class.DEFAULT_TIMEOUT

    def call(self, serializer: Serializer) -> Call:
        name, instance, args, kwargs = serializer.loads(zlib.decompress(self.fields[b"data"]))
        return name, instance, args, kwargs

    def plain_success(self, value: object, serializer: Serializer, default_ttl: int) -> Success | None:
        """This job's success as a batch takes it, or None if RQ's code must record it."""
        fields = self.fields
        if any(map(fields.get, RICH_FIELDS)):
            return None
        try:
            ttl = int(fields.get(b"result_ttl") or default_ttl)
            result = b"" if value is None or ttl == 0 else serializer.dumps(value)
            if len(result) > BATCHED_RESULT_BYTES or (ttl == 0 and fields.get(b"group_id")):
                return None
            encoded = b64encode(result).decode()
        except Exception:
            return None
        ended = self.started + self.elapsed
        ended_text = datetime.fromtimestamp(ended, UTC).isoformat(timespec="microseconds")[:-6] + "Z"
        had_crashed = keys.CRASHES_FIELD in fields
        return self.execution, ttl, f"{self.started:.6f}", f"{ended:.6f}", ended_text, encoded, had_crashed
