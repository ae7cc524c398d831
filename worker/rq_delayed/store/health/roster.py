"""The live workers and timers of a Redis, ours and stock RQ's."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rq_delayed.model import keys
from rq_delayed.model.keys import KEY_PREFIX
from rq_delayed.model.text import raw, text
from rq_delayed.store.errors import replies_of

TIMER_SILENCE_SECONDS = 5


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


def read_workers(redis: Any, now: float) -> list[WorkerRow]:
    worker_keys = sorted(map(text, redis.smembers(f"{KEY_PREFIX}workers")))
    lease_ids = redis.zrangebyscore(f"{keys.OURS}leases", now, "+inf")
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


def serving(workers: Iterable[WorkerRow], queue: str) -> list[WorkerRow]:
    """Those that take jobs from this queue. A retired worker only finishes the jobs that it has."""
    return [worker for worker in workers if queue in worker.queues and not worker.retired]


def read_timers(redis: Any, now: float) -> list[str]:
    return sorted(map(text, redis.zrangebyscore(f"{keys.OURS}timers", now - TIMER_SILENCE_SECONDS, "+inf")))


def has_timer(redis: Any, queue: str) -> bool:
    """One of ours, or RQ's scheduler."""
    return bool(redis.exists(raw(f"{KEY_PREFIX}scheduler-lock:{queue}")))
