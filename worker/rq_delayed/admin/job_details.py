"""All that Redis tells of one job."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from rq_delayed.admin.attempts import AttemptRow, read_attempts, with_log
from rq_delayed.admin.inspection import Inspector, JobRow, state_of
from rq_delayed.admin.waits import explain_wait
from rq_delayed.model import keys
from rq_delayed.model.masking import mask_text
from rq_delayed.model.notes import Progress
from rq_delayed.model.text import raw, text
from rq_delayed.store.errors import replies_of
from rq_delayed.store.jobs.places import locate
from rq_delayed.store.jobs.rows import as_time

MOST_FIELD_BYTES = 128 * 1024
CHECKPOINT_CHARACTERS = 2000
MOST_RELATIVES = 50
_FIELDS = (
    *(b"status", b"created_at", b"enqueued_at", b"started_at", b"ended_at", b"timeout", b"retries_left"),
    *(
        b"exc_info",
        b"rate_limit_key",
        keys.KEY_FIELD.encode(),
        keys.DEBOUNCE_FIELD.encode(),
    ),
    *(keys.HISTORY_FIELD, keys.CHECKPOINT_FIELD, keys.MISSING_CODE_FIELD, keys.NOT_BEFORE_FIELD.encode()),
    *(keys.BATCH_FIELD, keys.CALLBACK_FIELD, keys.PROGRESS_FIELD, keys.LOG_FIELD),
)


@dataclass(frozen=True, kw_only=True)
class JobDetails:
    job: JobRow
    status: str  # in RQ's words
    created: datetime | None
    enqueued: datetime | None
    expires_in: int | None  # seconds
    timeout: int | None
    retries_left: int | None
    key: str | None
    debounce: str | None
    checkpoint: str | None  # JSON, which may be cut
    batch: str | None
    callback_of: str | None  # a batch
    progress: Progress | None
    dependents: int
    some_dependents: dict[str, str]  # their status
    parent_count: int
    some_parents: dict[str, str]
    waits_because: list[str]
    parents: dict[str, str]  # the status of some of those that it waits for
    attempts: list[AttemptRow]  # oldest first
    gaps: list[str]  # what the attempts lack


def read_job_details(inspector: Inspector, job_id: str) -> JobDetails | None:
    if not (found := locate(inspector.session, job_id, _FIELDS, MOST_FIELD_BYTES)):
        return None
    fields, key = found.found_fields, raw(keys.job(job_id))
    [job] = inspector.rows(state_of(found), found.queue, [job_id])
    reads = inspector.redis.pipeline(transaction=False).ttl(key)
    reads.scard(raw(keys.dependents(job_id))).scard(raw(keys.parents(job_id)))
    ttl, dependents, parent_count = (0 if isinstance(n, Exception) else n for n in replies_of(reads))
    attempts, gaps = read_attempts(inspector, job_id, fields)
    if attempts and keys.LOG_FIELD in fields:
        attempts = with_log(attempts, fields[keys.LOG_FIELD], is_hidden=inspector.hides_arguments)
    some_parents = _statuses(inspector, keys.parents(job_id)) if parent_count else {}
    if job.state == "running":
        where = {"worker": job.worker, "pod": job.pod, "version": job.version}
        attempts.append(AttemptRow(outcome="running", started=job.time, **where))  # type: ignore[arg-type]
    job_key = _label(fields, keys.KEY_FIELD.encode())
    reasons, parents = explain_wait(
        inspector, job, found.place, fields, job_key, attempts[-1].outcome if attempts else None, some_parents
    )
    return JobDetails(
        job=job,
        status=found.status,
        created=as_time(fields.get(b"created_at")),
        enqueued=as_time(fields.get(b"enqueued_at")),
        expires_in=ttl if ttl > 0 else None,
        timeout=_number(fields.get(b"timeout")),
        retries_left=_number(fields.get(b"retries_left")),
        key=job_key,
        debounce=_label(fields, keys.DEBOUNCE_FIELD.encode()),
        checkpoint=_checkpoint(fields, is_hidden=inspector.hides_arguments),
        batch=_label(fields, keys.BATCH_FIELD),
        callback_of=_label(fields, keys.CALLBACK_FIELD),
        progress=_progress(fields),
        dependents=dependents,
        some_dependents=_statuses(inspector, keys.dependents(job_id)) if dependents else {},
        parent_count=parent_count,
        some_parents=some_parents,
        waits_because=reasons,
        parents=parents,
        attempts=attempts,
        gaps=gaps,
    )


def read_progress(inspector: Inspector, job_id: str) -> Progress | None:
    found = locate(inspector.session, job_id, [keys.PROGRESS_FIELD], MOST_FIELD_BYTES)
    return _progress(found.found_fields) if found else None


def _progress(fields: Mapping[bytes, bytes]) -> Progress | None:
    if keys.PROGRESS_FIELD not in fields:
        return None
    progress = Progress.read(fields[keys.PROGRESS_FIELD])
    return replace(progress, message=progress.message and mask_text(progress.message))


def _statuses(inspector: Inspector, key: str) -> dict[str, str]:
    """Of some of the jobs in a set. The same ones each time, so that a page stands still."""
    ids = sorted(map(text, inspector.redis.sscan(raw(key), count=MOST_RELATIVES)[1]))[:MOST_RELATIVES]
    reads = inspector.redis.pipeline(transaction=False)
    for each in ids:
        reads.hget(raw(keys.job(each)), "status")
    statuses = zip(ids, replies_of(reads), strict=True)
    return {each: text(status) if isinstance(status, bytes) else "gone" for each, status in statuses}


def _label(fields: Mapping[bytes, bytes], name: bytes) -> str | None:
    """It is stored after its job's `created_at`."""
    return text(fields[name].partition(b" ")[2]) if name in fields else None


def _checkpoint(fields: Mapping[bytes, bytes], *, is_hidden: bool) -> str | None:
    if keys.CHECKPOINT_FIELD not in fields:
        return None
    value = mask_text(text(fields[keys.CHECKPOINT_FIELD]))
    return (
        "(hidden)"
        if is_hidden
        else value[:CHECKPOINT_CHARACTERS] + "…" * (len(value) > CHECKPOINT_CHARACTERS)
    )


def _number(stored: bytes | None) -> int | None:
    return int(stored) if stored and len(stored) < 20 and stored.removeprefix(b"-").isdigit() else None
