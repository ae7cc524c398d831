"""The workers and job processes that have died in the last day. recent.lua writes the records."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from rq_delayed.model import keys
from rq_delayed.model.masking import mask_text
from rq_delayed.model.text import raw, text
from rq_delayed.store.errors import replies_of

KEPT_SECONDS = 86400
MOST_LAPSED, JOBS_NAMED = 200, 20


@dataclass(frozen=True)
class HeldJob:
    id: str
    queue: str
    fate: str = "held"  # until it is recovered. Then queued, failing, failed or dropped


@dataclass(frozen=True)
class Death:
    """Of one job process."""

    time: float
    name: str
    host: str  # its pod, or else its machine
    pool: str
    version: str
    resource: str
    supervisor: str  # the processes of one worker share it
    queues: list[str]
    cause: str  # crashed or overdue; or lapsed, if the whole worker was lost
    detail: str
    was_draining: bool
    held: int
    jobs: list[HeldJob]  # the first of those
    is_recovered: bool = True

    @property
    def when(self) -> datetime:
        return datetime.fromtimestamp(self.time, UTC)


def read_deaths(redis: Any, now: float, within: float = KEPT_SECONDS) -> list[Death]:
    """The latest first, with those that nobody has yet been there to notice."""
    reads = redis.pipeline(transaction=False)
    reads.zrangebyscore(f"{keys.OURS}leases", "-inf", now, start=0, num=MOST_LAPSED, withscores=True)
    reads.zrangebyscore(f"{keys.OURS}deaths", now - within, "+inf", withscores=True)
    replies: Any = [[] if isinstance(reply, Exception) else reply for reply in replies_of(reads)]
    lapsed, stored = replies
    deaths = [*_unrecovered(redis, lapsed), *(_stored(record, time) for record, time in stored)]
    return sorted(deaths, key=lambda death: -death.time)


def _stored(record: bytes, time: float) -> Death:
    name, host, pool, version, resource, supervisor, queues, cause, detail, *rest = json.loads(text(record))
    was_draining, held, jobs = rest[:3]
    where = name, host, pool, version, resource, supervisor, list(queues)
    return Death(
        time,
        *where,
        cause,
        mask_text(detail),
        was_draining,
        held,
        [HeldJob(job["id"], job["queue"], job["fate"]) for job in jobs],
    )


def _unrecovered(redis: Any, lapsed: list[tuple[bytes, float]]) -> list[Death]:
    reads = redis.pipeline(transaction=False)
    for lease_id, _ in lapsed:
        reads.hmget(raw(f"{keys.OURS}lease:{text(lease_id)}"), "terms", "registration", "held", "draining")
        reads.hscan(raw(keys.held(text(lease_id))), count=JOBS_NAMED)
    replies, deaths = replies_of(reads), []
    for (lease_id, time), lease, held in zip(lapsed, replies[::2], replies[1::2], strict=True):
        if isinstance(lease, Exception) or not lease[0]:
            continue
        terms, executions = json.loads(lease[0]), {} if isinstance(held, Exception) else held[1]
        jobs = [HeldJob(text(name).rpartition(":")[0], text(queue)) for name, queue in executions.items()]
        deaths.append(
            Death(
                time=time,
                name=terms["name"],
                host=terms.get("pod") or json.loads(lease[1] or "{}").get("hostname", ""),
                **{field: terms.get(field) or "" for field in ("pool", "version", "resource")},
                supervisor=terms.get("supervisor") or text(lease_id),
                queues=terms["queues"],
                cause="lapsed",
                detail="its worker has stopped renewing its lease",
                was_draining=bool(lease[3]),
                held=int(lease[2] or 0),
                jobs=jobs[:JOBS_NAMED],
                is_recovered=False,
            )
        )
    return deaths
