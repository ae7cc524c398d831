"""The queues at a glance, and what looks wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rq_delayed.admin import flows
from rq_delayed.admin.inspection import Inspector, JobRow
from rq_delayed.admin.workers import WorkerRow, list_workers
from rq_delayed.connection.server import check_server
from rq_delayed.logs.setup import counted
from rq_delayed.model import keys
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.model.text import raw
from rq_delayed.store.dependents.stranded import count_stranded
from rq_delayed.store.errors import replies_of
from rq_delayed.store.load.capacity import CapacityCheck
from rq_delayed.store.load.reading import read_load
from rq_delayed_protocol.details import QueueDetails
from rq_delayed_protocol.load import Memory

QUEUES_PER_READING = 100


@dataclass(frozen=True, kw_only=True)
class QueueRow:
    name: str
    counts: dict[str, int]  # by state
    load: QueueDetails
    overdue: int
    overdue_schedules: int
    stranded: int  # deferred jobs that no parent will release
    has_timer: bool
    has_worker: bool

    @property
    def is_unserved(self) -> bool:
        has_jobs = self.counts["waiting"] or self.counts["scheduled"]
        return bool(has_jobs) and not (self.has_worker or self.has_timer)


@dataclass(frozen=True, kw_only=True)
class Overview:
    queues: list[QueueRow]
    workers: list[WorkerRow]
    timers: list[str]
    next_due: JobRow | None
    memory: Memory
    warnings: list[str]


def read_overview(
    inspector: Inspector, named: Sequence[str] = (), horizons: Sequence[float] = ()
) -> Overview:
    """Of the `named` queues, or of all. Each queue's `due_within` is for the `horizons`."""
    unsafe = check_server(inspector.redis)
    capacity = CapacityCheck(inspector.session, only_looks=True).run()
    warnings = [capacity.refusal] if capacity.refusal else []
    warnings += [warning.message for warning in (*capacity.warnings, *unsafe)]
    workers = [each for each in list_workers(inspector) if not named or set(named) & set(each.queues)]
    served = {queue for worker in workers for queue in worker.queues}
    names = list(named) or sorted({*inspector.queues, *served})
    queues: list[QueueRow] = []
    firsts: list[tuple[float, str]] = []  # each queue's next due time
    for first in range(0, len(names), QUEUES_PER_READING):
        queues += _read_queues(inspector, names[first : first + QUEUES_PER_READING], horizons, served, firsts)
    for queue in queues:
        name, waiting = queue.name, queue.counts["waiting"]
        if queue.overdue and not queue.has_timer:
            warnings.append(f"{queue.overdue} jobs on {name!r} are due, but no timer serves that queue")
        if queue.overdue_schedules and not queue.has_timer:
            schedules = counted(queue.overdue_schedules, "schedule")
            warnings.append(f"{schedules} on {name!r} can't fire: no timer serves that queue")
        if waiting and not queue.has_worker:
            warnings.append(f"{waiting} jobs on {name!r} wait, but no worker serves that queue")
        if queue.stranded:
            warnings.append(
                f"{counted(queue.stranded, 'job')} on {name!r} stranded by a parent that was canceled "
                "or is gone: `rq-delayed cancel --stranded` cancels such jobs"
            )
        if queue.load.flow and queue.load.flow.has_rules:
            warnings += flows.doubts(inspector, name, workers)
    warnings += [f"worker {each.name} is held up: {each.problem}" for each in workers if each.problem]
    if inspector.redis.exists(f"{KEY_PREFIX}suspended"):
        warnings.append("workers are suspended: run `rq resume`")
    return Overview(
        queues=queues,
        workers=workers,
        timers=inspector.timers(),
        next_due=_first_scheduled(inspector, min(firsts)[1]) if firsts else None,
        memory=capacity.memory,
        warnings=warnings,
    )


def _read_queues(
    inspector: Inspector,
    names: Sequence[str],
    horizons: Sequence[float],
    served: set[str],
    firsts: list[tuple[float, str]],
) -> list[QueueRow]:
    load, counts = read_load(inspector.session, names, horizons=horizons), inspector.counts(names)
    reads = inspector.redis.pipeline(transaction=False)
    for name in names:
        scheduled = raw(keys.scheduled(name))
        reads.zcount(scheduled, "-inf", inspector.now - 1).zrange(scheduled, 0, 0, withscores=True)
        reads.exists(raw(f"{KEY_PREFIX}scheduler-lock:{name}"))
        reads.zcount(raw(keys.stored_schedule_times(name)), "-inf", 1000 * (inspector.now - 1))
    replies: Any = (0 if isinstance(reply, Exception) else reply for reply in replies_of(reads))
    rows = []
    for name, overdue, next_due, has_timer, overdue_schedules in zip(names, *[replies] * 4, strict=True):
        own = load.queues[name]
        firsts += [(score, name) for _, score in next_due or ()]
        rows.append(
            QueueRow(
                name=name,
                counts=counts[name] | {"waiting": own.waiting + own.rate_limited, "running": own.running},
                load=own,
                overdue=overdue,
                overdue_schedules=overdue_schedules,
                stranded=count_stranded(inspector.session, name, counts[name]["deferred"]),
                has_timer=bool(has_timer),
                has_worker=name in served,
            )
        )
    return rows


def _first_scheduled(inspector: Inspector, queue: str) -> JobRow | None:
    rows = inspector.rows("scheduled", queue, inspector.listing("scheduled", queue).ids(0, 1))
    return rows[0] if rows else None
