"""A job's attempts, from RQ's results and from what store/jobs/history.lua keeps of those that have none."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from redis import ResponseError

from rq_delayed.admin.inspection import Inspector, moment
from rq_delayed.model import keys
from rq_delayed.model.failures import STOPPED, classify
from rq_delayed.model.masking import mask_text
from rq_delayed.model.notes import KeptLog
from rq_delayed.model.text import raw, text
from rq_delayed.store.errors import replies_of
from rq_delayed.store.failures.index import trace_in, unpack_trace
from rq_delayed.store.jobs.rows import as_time

MOST_RESULTS = 10
# A result can only be read whole, with its return value.
MOST_RESULT_BYTES = 4 * 1024 * 1024
TRACE_CHARACTERS = 20_000
_OUTCOMES = {b"1": "finished", b"2": "failed", b"3": "stopped", b"4": "retried", b"5": "failed"}


@dataclass(frozen=True, kw_only=True)
class AttemptRow:
    outcome: str  # running, finished, failed, stopped, retried, snoozed, crashed or handed back
    started: datetime | None
    ended: datetime | None = None
    worker: str | None
    pod: str | None
    version: str | None
    error: str | None = None
    traceback: str | None = None
    log: str | None = None


def read_attempts(
    inspector: Inspector, job_id: str, fields: Mapping[bytes, bytes]
) -> tuple[list[AttemptRow], list[str]]:
    """Those that have ended, oldest first, and what is missing from them."""
    attempts, gaps = _from_history(fields)
    if _size_of(inspector, keys.results(job_id)) > MOST_RESULT_BYTES:
        return attempts, [*gaps, "Its results are too large to be read here."]
    reads = inspector.redis.pipeline(transaction=False).xrevrange(
        raw(keys.results(job_id)), count=MOST_RESULTS
    )
    [entries] = replies_of(reads)
    entries = [] if isinstance(entries, Exception) else entries
    results = [_from_result(*entry) for entry in entries]
    created = as_time(fields.get(b"created_at"))
    # An earlier job with this id leaves its results. A producer's clock may be ahead, though.
    # The failure of a run that has booked the next under its own id is shown nowhere else.
    own = [
        each
        for each, (_, stored) in zip(results, entries, strict=True)
        if not (created and each.ended) or each.ended >= created or keys.REPLACED_FIELD in stored
    ]
    has_ended = fields.get(b"status") in (b"finished", b"failed", b"stopped")
    attempts += own or results[:has_ended]
    if not results and (trace := unpack_trace(fields.get(b"exc_info"))):
        started, ended = (as_time(fields.get(name)) for name in (b"started_at", b"ended_at"))
        attempts.append(
            AttemptRow(
                started=started,
                ended=ended,
                worker=None,
                pod=None,
                version=None,
                **_ending("failed", trace),
            )
        )
    return sorted(attempts, key=lambda each: each.ended.timestamp() if each.ended else 0), gaps


def with_log(attempts: list[AttemptRow], stored: bytes, *, is_hidden: bool) -> list[AttemptRow]:
    """Gives the job's kept log to the attempt that wrote it, or else to the latest."""
    kept = KeptLog.read(stored)
    distances = [
        abs(each.started.timestamp() - kept.started) if each.started else math.inf for each in attempts
    ]
    place = distances.index(min(distances)) if min(distances) < 1 else len(attempts) - 1
    own = replace(attempts[place], log="(hidden)" if is_hidden else mask_text(kept.text))
    return [*attempts[:place], own, *attempts[place + 1 :]]


def _from_history(fields: Mapping[bytes, bytes]) -> tuple[list[AttemptRow], list[str]]:
    with suppress(ValueError, LookupError, TypeError):  # absent, or damaged
        history = json.loads(fields[keys.HISTORY_FIELD].decode(errors="replace"))
        attempts = [
            AttemptRow(
                outcome=each["outcome"],
                started=_time(each.get("started")),
                ended=_time(each["ended"]),
                **{name: each.get(name) or None for name in ("worker", "pod", "version")},
                error=mask_text(each.get("error") or "") or None,
                traceback=mask_text(each.get("trace", "")) or None,
            )
            for each in history["attempts"]
        ]
        dropped = history["dropped"]
        return attempts, [f"Earlier attempts that are not kept: {dropped:,}."] if dropped else []
    return [], []


def _from_result(entry_id: bytes, result: Mapping[bytes, bytes]) -> AttemptRow:
    worker, pod, version = (
        text(result.get(name, b"")) or None for name in (b"worker_name", keys.POD_FIELD, keys.VERSION_FIELD)
    )
    return AttemptRow(
        started=_time(result.get(b"execution_started_at")),
        ended=_time(result.get(b"execution_ended_at")) or _time(int(entry_id.partition(b"-")[0]) / 1000),
        worker=worker,
        pod=pod,
        version=version,
        **_ending(_OUTCOMES.get(result.get(b"type", b""), "ended"), trace_in(result)),
    )


def _ending(outcome: str, trace: str | None) -> dict[str, Any]:
    if not trace:
        return {"outcome": outcome}
    line, half = classify(None, trace).line, TRACE_CHARACTERS // 2
    if line == STOPPED:  # RQ stores a stop as a failure
        return {"outcome": STOPPED}
    if len(trace) > TRACE_CHARACTERS:
        trace = (
            f"{trace[:half]}\n… {len(trace) - 2 * half:,} or more characters are left out …\n{trace[-half:]}"
        )
    return {"outcome": outcome, "error": mask_text(line), "traceback": mask_text(trace.rstrip())}


def _time(seconds: str | bytes | float | None) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError):
        return moment(float(seconds)) if seconds else None
    return None


def _size_of(inspector: Inspector, key: str) -> int:
    try:
        return int(inspector.redis.memory_usage(raw(key), samples=0) or 0)
    except ResponseError:  # some hosted servers lack the command
        return 0
