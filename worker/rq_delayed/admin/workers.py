"""The workers on a Redis, ours and stock RQ's."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rq_delayed.admin.inspection import Inspector, JobRow
from rq_delayed.model import keys
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.model.text import raw, text
from rq_delayed.store.errors import replies_of


@dataclass(frozen=True)
class WorkerRow:
    """One of our job processes, or a stock worker."""

    name: str
    state: str
    queues: list[str]
    running: int
    slots: int
    host: str  # its pod, or else its machine
    pool: str
    version: str
    problem: str  # why it has slots that take no jobs
    retired: str  # why it claims no more
    lease: str
    current_job: str


def list_workers(inspector: Inspector) -> list[WorkerRow]:
    redis = inspector.redis
    worker_keys = sorted(map(text, redis.smembers(f"{KEY_PREFIX}workers")))
    lease_ids = redis.zrangebyscore(f"{keys.OURS}leases", inspector.now, "+inf")
    reads = redis.pipeline(transaction=False)
    for lease_id in lease_ids:
        reads.hmget(f"{keys.OURS}lease:{text(lease_id)}", "terms", "held", "problem", "retired")
    for key in worker_keys:
        reads.hmget(raw(key), "state", "queues", "hostname", "current_job", keys.LEASE_FIELD)
    replies = replies_of(reads)
    leases = {each: stored for each, stored in zip(lease_ids, replies, strict=False) if stored[0]}
    workers = []
    for key, registered in zip(worker_keys, replies[len(lease_ids) :], strict=True):
        if isinstance(registered, Exception):
            continue
        state, queues, host, current_job, lease_id = (value or b"" for value in registered)
        if not queues or (lease_id and lease_id not in leases):
            continue
        stored_terms, held, problem, retired = leases.get(lease_id, (b"{}", state == b"busy", b"", b""))
        terms: dict[str, Any] = json.loads(stored_terms)
        workers.append(
            WorkerRow(
                name=key.removeprefix(f"{KEY_PREFIX}worker:"),
                state=text(state or b"starting"),
                queues=terms.get("queues") or text(queues).split(","),
                running=int(held),
                slots=terms.get("slots", 1),
                host=terms.get("pod") or text(host),
                pool=terms.get("pool", ""),
                version=terms.get("version", ""),
                problem=text(problem or b""),
                retired=text(retired or b""),
                lease=text(lease_id),
                current_job=text(current_job),
            )
        )
    return workers


def jobs_of(inspector: Inspector, workers: Sequence[WorkerRow], most: int) -> list[JobRow]:
    """Some of those that these workers run, the longest-running first."""
    busy = [worker for worker in workers if worker.running][:most]
    reads = inspector.redis.pipeline(transaction=False)
    for worker in busy:
        reads.hrandfield(keys.held(worker.lease), 200, withvalues=True)
    by_queue: dict[str, list[str]] = {}
    for worker, held in zip(busy, reads.execute(), strict=True):
        flat = [part for entry in held or () for part in (entry if isinstance(entry, list) else [entry])]
        # An execution's name ends in digits that grow with each claim.
        for execution, queue in sorted(zip(flat[::2], flat[1::2], strict=True), key=lambda e: e[0][-16:])[
            :most
        ]:
            by_queue.setdefault(text(queue), []).append(text(execution).rpartition(":")[0])
        if not worker.lease and (found := inspector.locate(worker.current_job)):
            by_queue.setdefault(found[0], []).append(worker.current_job)
    rows = [row for queue, ids in by_queue.items() for row in inspector.rows("running", queue, ids)]
    return sorted(rows, key=lambda row: -(row.running_seconds or 0))[:most]
