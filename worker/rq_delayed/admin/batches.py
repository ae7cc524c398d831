"""Batches as people see them."""

from collections import Counter
from dataclasses import dataclass, replace

from rq_delayed.admin.inspection import Inspector
from rq_delayed.api.batches import BatchStatus
from rq_delayed.errors import NoSuchBatchError, SetupError
from rq_delayed.model.masking import mask_text
from rq_delayed.store.batches import batches
from rq_delayed.store.batches.batches import BatchRecord
from rq_delayed.store.jobs.rows import Entry

MOST_FAILURES_READ, MOST_GROUPS = 1000, 20


@dataclass(frozen=True, kw_only=True)
class BatchRow(BatchStatus):
    ended: int  # members
    per_second: float | None  # of those, on average since it was opened
    seconds_left: float | None  # at that rate


@dataclass(frozen=True)
class FailureGroup:
    id: str
    error: str  # of one of its jobs
    job: str
    count: int


@dataclass(frozen=True)
class BatchDetails:
    batch: BatchRow
    queues: list[str]
    callbacks: dict[str, str]  # the state of each that has been enqueued, by its id
    failures: list[FailureGroup]  # the largest first
    failures_read: int  # of many, only so many are grouped


def list_batches(inspector: Inspector, start: int, most: int) -> tuple[list[BatchRow], int]:
    """The newest first. Also returns how many there are."""
    records, total = batches.newest(inspector.session, start, most)
    return list(map(_row, records)), total


def read_batch(inspector: Inspector, batch_id: str) -> BatchRow | None:
    return next(map(_row, batches.read_batches(inspector.session, [batch_id])), None)


def require_batch(inspector: Inspector, batch_id: str) -> BatchRow:
    if not (batch := read_batch(inspector, batch_id)):
        raise SetupError(str(NoSuchBatchError(batch_id)))
    return batch


def read_batch_details(inspector: Inspector, batch: BatchRow) -> BatchDetails:
    failed: list[Entry] = []
    for members in batches.scan(inspector.session, batch.id, "failed"):
        failed += [Entry(member.queue, member.id) for member in members]
        if len(failed) >= MOST_FAILURES_READ:
            break
    counts: Counter[str] = Counter()
    examples: dict[str, tuple[str, str]] = {}
    rows = inspector.read("failed", failed)
    for row, (group, line) in zip(rows, inspector.errors_of(rows), strict=True):
        counts[group] += 1
        examples.setdefault(group, (line, row.id))
    failures = [
        FailureGroup(group, mask_text(examples[group][0]), examples[group][1], count)
        for group, count in counts.most_common(MOST_GROUPS)
    ]
    callbacks = {
        job_id: found[1] if (found := inspector.locate(job_id)) else "no longer kept"
        for job_id in filter(None, (batch.on_complete_job_id, batch.on_success_job_id))
    }
    return BatchDetails(
        batch, batches.queues_of(inspector.session, batch.id), callbacks, failures, len(failed)
    )


def _row(record: BatchRecord) -> BatchRow:
    counts, seconds = record.counts, (record.idle_since or record.now) - record.created
    ended = counts.total - counts.pending
    per_second = ended / seconds if ended and seconds > 0 else None
    return BatchRow(
        **vars(BatchStatus.of(replace(record, description=mask_text(record.description)))),
        ended=ended,
        per_second=per_second,
        seconds_left=counts.pending / per_second if per_second and record.state == "running" else None,
    )
