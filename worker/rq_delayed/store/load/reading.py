"""Reads the load on some queues, and the workers that carry it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from rq_delayed.model.text import pairs, text
from rq_delayed.store.checkpoints.saving import read_handed_back
from rq_delayed.store.flow.rules import read_flow
from rq_delayed.store.load.histograms import histogram_of
from rq_delayed.store.session import Session
from rq_delayed_protocol.details import DetailedLoad, ProcessDetails, QueueDetails
from rq_delayed_protocol.limits import as_name
from rq_delayed_protocol.load import Outcomes, UnservedQueue
from rq_delayed_protocol.masking import mask_text, without_message

MESSAGE_CHARACTERS = 200


def read_load(
    session: Session, queues: Sequence[str], *, horizons: Sequence[float] = (), resource: str = ""
) -> DetailedLoad:
    now, suspended, by_queue, workers, versions, unserved, bad_keys = session.run(
        "load", queues=queues, horizons=horizons, resource=resource
    )
    session.note_bad_keys(bad_keys)
    stuck, worst = read_handed_back(session, queues)
    return DetailedLoad(
        time=float(now),
        suspended=bool(suspended),
        queues={
            name: _queue(float(now), row, stuck[name]) for name, row in zip(queues, by_queue, strict=True)
        },
        unserved=[
            UnservedQueue(name=as_name(name), waiting=waiting, scheduled=scheduled)
            for name, waiting, scheduled in sorted(unserved)
        ],
        workers=list(map(_process, workers)),
        versions={as_name(version): _outcomes(*row) for version, *row in versions},
        handed_back=worst,
    )


def _process(row: list[Any]) -> ProcessDetails:
    name, pool, pod, slots, running, busy, retired, problem, oldest, version, features = row
    return ProcessDetails(
        name=as_name(name),
        pool=as_name(pool),
        pod=as_name(pod),
        slots=slots,
        running=running,
        busy_seconds=float(busy),
        oldest_job_seconds=float(oldest),
        retired=as_name(retired),
        problem=problem.decode(errors="replace"),
        version=as_name(version) or None,
        features=list(map(text, features)),
    )


def _outcomes(record: list[bytes | None], missing: int) -> Outcomes:
    passed, finished, failed, unimportable, in_a_row, probes, *times, error = record
    first_failed, last_failed, last_finished = times
    return Outcomes(
        passed=bool(passed),
        finished=int(finished or 0),
        failed=int(failed or 0),
        unimportable=int(unimportable or 0),
        failed_in_a_row=int(in_a_row or 0),
        probes=int(probes or 0),
        missing=missing,
        first_failed_at=float(first_failed) if first_failed else None,
        last_failed_at=float(last_failed) if last_failed else None,
        last_finished_at=float(last_finished) if last_finished else None,
        error=_message(error, without_message),
    )


def _queue(now: float, row: list[Any], handed_back_repeatedly: int) -> QueueDetails:
    waiting, oldest, scheduled, running, due, stats, failed_jobs, last_crash, flow = row
    totals = {name.decode(): float(value) for name, value in pairs(stats)}
    try:
        oldest_wait = max(0.0, now - datetime.fromisoformat(text(oldest)).timestamp())
    except ValueError:  # an empty queue, or a damaged job at its head
        oldest_wait = 0.0
    return QueueDetails(
        waiting=waiting,
        oldest_wait_seconds=oldest_wait,
        scheduled=scheduled,
        running=running,
        due_within=due,
        failed_jobs=failed_jobs,
        finished=int(totals.get("finished", 0)),
        failed=int(totals.get("failed", 0)),
        handed_back=int(totals.get("handedBack", 0)),
        recovered=int(totals.get("recovered", 0)),
        missing=int(totals.get("missing", 0)),
        run_seconds=max(0.0, totals.get("runSeconds", 0.0)),
        last_crash=_message(last_crash, mask_text),
        snoozed=int(totals.get("snoozed", 0)),
        flow=read_flow(flow) if flow else None,
        handed_back_repeatedly=handed_back_repeatedly,
        lateness=histogram_of(totals, "lateness"),
        duration=histogram_of(totals, "duration"),
    )


def _message(stored: bytes | None, hide: Callable[[str], str]) -> str | None:
    """Whichever worker has stored it, anyone may read it here."""
    return hide(stored.decode(errors="replace"))[:MESSAGE_CHARACTERS] if stored else None
