"""The queues at a glance, and the verdict on them."""

from collections.abc import Sequence
from dataclasses import dataclass

from rq_delayed.admin.inspection import Inspector, JobRow
from rq_delayed.connection.server import check_server
from rq_delayed.health.verdict import Verdict, judge
from rq_delayed.model import keys
from rq_delayed.model.text import raw
from rq_delayed.store.errors import replies_of
from rq_delayed.store.load.capacity import CapacityCheck
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.schedules.forecast import Forecast, NextRun, read_forecast
from rq_delayed_protocol.details import QueueDetails
from rq_delayed_protocol.load import Memory

QUEUES_PER_READING = 100


@dataclass(frozen=True, kw_only=True)
class QueueRow:
    name: str
    counts: dict[str, int]  # by state
    load: QueueDetails


@dataclass(frozen=True, kw_only=True)
class Overview:
    verdict: Verdict
    queues: list[QueueRow]
    total: int  # of queues, with those on other pages
    next_due: JobRow | None  # of the delayed jobs
    forecast: Forecast
    memory: Memory
    notes: list[str]  # what is not known of Redis, or is no fault by itself

    @property
    def next_run(self) -> NextRun | None:
        """A schedule's, if it comes before any delayed job."""
        run, job_time = self.forecast.next_run, self.next_due and self.next_due.time
        return run if run and not (job_time and job_time <= run.time) else None


def read_overview(
    inspector: Inspector, named: Sequence[str] = (), horizons: Sequence[float] = (), page: slice = slice(None)
) -> Overview:
    """Of the `named` queues, or of all. The verdict covers those, whichever `page` of them is read.

    Each queue's `due_within` is for the `horizons`.
    """
    warnings = check_server(inspector.redis)
    capacity = CapacityCheck(inspector.session, only_looks=True).run()
    verdict = judge(
        inspector.session, inspector.now, capacity, warnings, known=named or inspector.queues, only=named
    )
    served = {queue for worker in verdict.workers for queue in worker.queues}
    names = list(named) or sorted([*inspector.queues, *served.difference(inspector.queues)])
    shown, queues = names[page], list[QueueRow]()
    for first in range(0, len(shown), QUEUES_PER_READING):
        queues += _read_rows(inspector, shown[first : first + QUEUES_PER_READING], horizons)
    codes = {concern.code for concern in verdict.concerns}
    with_stored = [each.name for each in queues if each.load.stored_schedules]
    return Overview(
        verdict=verdict,
        queues=queues,
        total=len(names),
        next_due=_next_due(inspector, [each.name for each in queues if each.counts["scheduled"]]),
        forecast=read_forecast(inspector.redis, set(shown), with_stored, inspector.now, horizons),
        memory=capacity.memory,
        notes=[warning.message for warning in warnings if warning.reason not in codes],
    )


def _read_rows(inspector: Inspector, names: Sequence[str], horizons: Sequence[float]) -> list[QueueRow]:
    counts = inspector.counts(names)
    return [
        QueueRow(
            name=name,
            counts=counts[name] | {"waiting": load.waiting + load.rate_limited, "running": load.running},
            load=load,
        )
        for name, load in read_load(inspector.session, names, horizons=horizons).queues.items()
    ]


def _next_due(inspector: Inspector, queues: Sequence[str]) -> JobRow | None:
    reads = inspector.redis.pipeline(transaction=False)
    for name in queues:
        reads.zrange(raw(keys.scheduled(name)), 0, 0, withscores=True)
    replies = zip(queues, replies_of(reads), strict=True)
    if not (firsts := [(first[0][1], name) for name, first in replies if isinstance(first, list) and first]):
        return None
    queue = min(firsts)[1]
    rows = inspector.rows("scheduled", queue, inspector.listing("scheduled", queue).ids(0, 1))
    return rows[0] if rows else None
