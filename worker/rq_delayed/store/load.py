"""The reading behind `/load`. The operator may be older or newer, so it only ever gains fields."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from rq_delayed.store.commits import ERROR_CHARACTERS
from rq_delayed.store.histograms import HISTOGRAMS, histogram_of
from rq_delayed.store.progress import add_handed_back
from rq_delayed.store.scripts import pairs, text
from rq_delayed.store.session import Session

COUNTERS = ("finished", "failed", "handedBack", "recovered", "missing")


def read_load(
    session: Session, queues: Sequence[str], *, horizons: Sequence[float] = (), resource: str = ""
) -> dict[str, Any]:
    now, suspended, by_queue, workers, versions, bad_keys = session.run(
        "load", queues=queues, horizons=horizons, resource=resource
    )
    session.note_bad_keys(bad_keys)
    reading = {
        "time": float(now),
        "suspended": bool(suspended),
        "queues": {name: _queue_load(float(now), *row) for name, row in zip(queues, by_queue, strict=True)},
        "workers": [
            {
                "name": text(name),
                "pool": text(pool),
                "pod": text(pod),
                "slots": slots,
                "running": running,
                "busySeconds": float(busy),
                "oldestJobSeconds": float(oldest),
                "retired": text(retired),
                "problem": text(problem),
                "version": text(version) or None,
                "features": list(map(text, features)),
            }
            for name, pool, pod, slots, running, busy, retired, problem, oldest, version, features in workers
        ],
        "versions": {text(version): _version_load(*row) for version, *row in versions},
    }
    add_handed_back(session, reading)
    return reading


def _version_load(record: list[bytes | None], missing: int) -> dict[str, Any]:
    passed, finished, failed, unimportable, in_a_row, probes, *times, error = record
    first_failed, last_failed, last_finished = times
    return {
        "passed": bool(passed),
        "finished": int(finished or 0),
        "failed": int(failed or 0),
        "unimportable": int(unimportable or 0),
        "failedInARow": int(in_a_row or 0),
        "probes": int(probes or 0),
        "missing": missing,
        "firstFailedAt": float(first_failed) if first_failed else None,
        "lastFailedAt": float(last_failed) if last_failed else None,
        "lastFinishedAt": float(last_finished) if last_finished else None,
        "error": error.decode(errors="replace")[:ERROR_CHARACTERS] if error else None,
    }


def _queue_load(
    now: float, waiting: int, oldest: bytes, scheduled: int, running: int, due: list[int], stats: list[bytes]
) -> dict[str, Any]:
    totals = {name.decode(): float(value) for name, value in pairs(stats)}
    try:
        oldest_wait = max(0.0, now - datetime.fromisoformat(text(oldest)).timestamp())
    except ValueError:  # an empty queue, or a damaged job at its head
        oldest_wait = 0.0
    return {
        "waiting": waiting,
        "oldestWaitSeconds": oldest_wait,
        "scheduled": scheduled,
        "running": running,
        "dueWithin": due,
        **{name: int(totals.get(name, 0)) for name in COUNTERS},
        "runSeconds": totals.get("runSeconds", 0.0),
        **{name: histogram_of(totals, name) for name in HISTOGRAMS},
    }
