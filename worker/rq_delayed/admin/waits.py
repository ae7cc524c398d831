"""Why a job has not started."""

from collections.abc import Mapping

from rq_delayed.admin import flows
from rq_delayed.admin.inspection import Inspector, JobRow
from rq_delayed.admin.workers import list_workers
from rq_delayed.model import keys
from rq_delayed.model.text import raw, text
from rq_delayed.model.words import counted, moment
from rq_delayed.store.dependents.stranded import find_stranded
from rq_delayed.store.errors import replies_of
from rq_delayed.store.health.roster import serving
from rq_delayed.store.jobs.scheduling import due_of
from rq_delayed.store.load.reading import read_load

FURTHEST_PLACE = 20_000  # finding a job on RQ's list means walking it


def explain_wait(
    inspector: Inspector,
    job: JobRow,
    place: str | None,
    fields: Mapping[bytes, bytes],
    key: str | None,
    last_outcome: str | None,
    some_parents: Mapping[str, str],
) -> tuple[list[str], dict[str, str]]:
    """Sentences, and the status of the parents that it waits for."""
    if job.state == "scheduled":
        return _until_due(inspector, job, fields, last_outcome), {}
    if job.state == "deferred":
        return _for_parents(inspector, job, fields, some_parents)
    if place == "limiter":
        return [f"RQ's rate limit {text(fields.get(b'rate_limit_key', b''))!r} has no place free."], {}
    return (_on_queue(inspector, job, key) if job.state == "waiting" else []), {}


def _until_due(
    inspector: Inspector, job: JobRow, fields: Mapping[bytes, bytes], last_outcome: str | None
) -> list[str]:
    if keys.MISSING_CODE_FIELD in fields and last_outcome is None:
        reason = "No worker has been able to import it. It waits for newer code, and fails at its due time."
    elif job.time and job.time.timestamp() < inspector.now:
        reason = "It is due, and a timer has yet to move it to its queue."
    else:
        reasons = {"retried": "Its retry is not due yet.", "snoozed": "It has snoozed, and is not due yet."}
        reason = reasons.get(last_outcome or "", "It is not due yet.")
    return (
        [reason]
        if inspector.has_scheduler(job.queue)
        else [reason, f"No timer serves the queue {job.queue!r}."]
    )


def _for_parents(
    inspector: Inspector, job: JobRow, fields: Mapping[bytes, bytes], some_parents: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    parents = {parent: status for parent, status in some_parents.items() if status != "finished"}
    reasons = ["It depends on jobs that have not finished."]
    if {"failed", "stopped"} & set(parents.values()):
        ended = "has failed" if "failed" in parents.values() else "was stopped"
        reasons.append(f"One {ended}: requeue that one, or cancel this.")
    if any(find_stranded(inspector.session, [job.id])):
        reasons.append("It is stranded: one of them was canceled or is gone, so it will never run.")
    elif not_before := fields.get(keys.NOT_BEFORE_FIELD.encode()):
        reasons.append(f"It won't start before {moment(due_of(float(not_before.split()[-1])))} either.")
    return reasons, parents


def _on_queue(inspector: Inspector, job: JobRow, key: str | None) -> list[str]:
    load = read_load(inspector.session, [job.queue])
    flow, reasons = load.queues[job.queue].flow, []
    workers = serving(list_workers(inspector), job.queue)
    if load.suspended:
        reasons.append("All workers are suspended: run `rq resume`.")
    if flow and flow.held_by:
        reasons.append(f"Its queue's rules hold jobs back: {flows.describe(flow)}.")
    elif key and flow and (flow.key_rate or flow.key_concurrency or flow.keys_with_own_limits):
        reasons.append(f"The limits of its key may hold it back: {flows.describe(flow)}.")
    if not workers:
        reasons.append(f"No worker serves the queue {job.queue!r}.")
    elif all(each.running >= each.slots for each in workers):
        reasons.append(f"Its workers are busy, with {counted(sum(each.running for each in workers), 'job')}.")
    reads = inspector.redis.pipeline(transaction=False)
    reads.lpos(raw(keys.suspects(job.queue)), raw(job.id), maxlen=FURTHEST_PLACE)
    reads.zrank(raw(keys.lane(job.queue, key or "")), raw(job.id))
    reads.lpos(raw(keys.queue(job.queue)), raw(job.id), maxlen=FURTHEST_PLACE)
    suspect, in_lane, on_list = (n if isinstance(n, int) else None for n in replies_of(reads))
    if suspect is not None:
        reasons.append("It has been in several crashes, and waits to run alone.")
    elif in_lane is not None:
        reasons.append(f"It is number {in_lane + 1:,} of its key, and the keys take turns.")
    elif on_list is not None:
        reasons.append(f"It is number {on_list + 1:,} on its queue.")
    elif load.queues[job.queue].waiting > FURTHEST_PLACE:
        reasons.append(f"More than {FURTHEST_PLACE:,} jobs are ahead of it.")
    return reasons
