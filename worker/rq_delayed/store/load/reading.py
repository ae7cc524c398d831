"""Reads the load on some queues, and the workers that carry it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from rq_delayed.model.text import pairs
from rq_delayed.store.checkpoints.saving import read_handed_back
from rq_delayed.store.flow.rules import read_flow
from rq_delayed.store.load.histograms import histogram_of
from rq_delayed.store.load.processes import ProcessesStep, read_processes
from rq_delayed.store.session import Session
from rq_delayed_protocol.details import DetailedLoad, QueueDetails
from rq_delayed_protocol.limits import as_name
from rq_delayed_protocol.load import Outcomes
from rq_delayed_protocol.masking import mask_text, without_message

MESSAGE_CHARACTERS = 200


@dataclass(frozen=True)
class _Queue:
    waiting: int
    rate_limited: int
    oldest: str  # the `enqueued_at` of about the oldest waiting job
    scheduled: int
    stored_schedules: int
    running: int
    failed_jobs: int
    due_within: list[int]
    stats: list[bytes]
    last_crash: bytes
    flow: bytes


@dataclass(frozen=True)
class _Version:
    version: bytes
    passed: bool
    finished: int
    failed: int
    missing: int
    unimportable: int
    failed_in_a_row: int
    probes: int
    first_failed_at: float | None
    last_failed_at: float | None
    last_finished_at: float | None
    error: bytes


@dataclass(frozen=True)
class _Reading:
    now: float
    suspended: bool
    queues: list[_Queue]
    versions: list[_Version]
    processes: ProcessesStep


def read_load(
    session: Session, queues: Sequence[str], *, horizons: Sequence[float] = (), resource: str = ""
) -> DetailedLoad:
    reading = session.ask(_Reading, "load.read", queues=queues, horizons=horizons, resource=resource)
    workers = read_processes(session, resource, reading.processes)
    stuck, worst = read_handed_back(session, queues)
    by_queue = zip(queues, reading.queues, strict=True)
    return DetailedLoad(
        time=reading.now,
        suspended=reading.suspended,
        queues={name: _queue(reading.now, queue, stuck[name]) for name, queue in by_queue},
        workers=workers,
        versions={as_name(each.version): _outcomes(each) for each in reading.versions},
        handed_back=worst,
    )


def _outcomes(version: _Version) -> Outcomes:
    counts = {name: value for name, value in vars(version).items() if name not in ("version", "error")}
    return Outcomes(**counts, error=_message(version.error, without_message))


def _queue(now: float, queue: _Queue, handed_back_repeatedly: int) -> QueueDetails:
    totals = {name.decode(): float(value) for name, value in pairs(queue.stats)}
    try:
        oldest_wait = max(0.0, now - datetime.fromisoformat(queue.oldest).timestamp())
    except ValueError:  # an empty queue, or a damaged job at its head
        oldest_wait = 0.0
    return QueueDetails(
        waiting=queue.waiting,
        rate_limited=queue.rate_limited,
        oldest_wait_seconds=oldest_wait,
        scheduled=queue.scheduled,
        stored_schedules=queue.stored_schedules,
        runs_missed=int(totals.get("runsMissed", 0)),
        runs_skipped=int(totals.get("runsSkipped", 0)),
        running=queue.running,
        due_within=queue.due_within,
        failed_jobs=queue.failed_jobs,
        finished=int(totals.get("finished", 0)),
        failed=int(totals.get("failed", 0)),
        handed_back=int(totals.get("handedBack", 0)),
        recovered=int(totals.get("recovered", 0)),
        missing=int(totals.get("missing", 0)),
        unkept=int(totals.get("unkept", 0)),
        run_seconds=max(0.0, totals.get("runSeconds", 0.0)),
        last_crash=_message(queue.last_crash, mask_text),
        snoozed=int(totals.get("snoozed", 0)),
        flow=read_flow(queue.flow) if queue.flow else None,
        handed_back_repeatedly=handed_back_repeatedly,
        lateness=histogram_of(totals, "lateness"),
        duration=histogram_of(totals, "duration"),
    )


def _message(stored: bytes | None, hide: Callable[[str], str]) -> str | None:
    """Whichever worker has stored it, anyone may read it here."""
    return hide(stored.decode(errors="replace"))[:MESSAGE_CHARACTERS] if stored else None
