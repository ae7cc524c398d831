"""Reads queues, jobs and workers for a person. It changes nothing and unpickles nothing."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from redis import Redis

from rq_delayed.store import keys
from rq_delayed.store.keys import KEY_PREFIX
from rq_delayed.store.progress import COUNT_FIELDS, hand_backs_of
from rq_delayed.store.scheduling import due_of
from rq_delayed.store.scripts import raw, text

# Each state, and the key that lists a queue's jobs in it.
STATES = {
    "scheduled": "scheduled",
    "waiting": "queue",
    "running": "wip",
    "deferred": "deferred",
    "finished": "finished",
    "failed": "failed",
    "canceled": "canceled",
}
# RQ leaves an expired job's id in these until its next cleaning.
EXPIRING = ("finished", "failed")
TIME_FIELDS = {
    "waiting": "enqueued_at",
    "running": "started_at",
    "finished": "ended_at",
    "failed": "ended_at",
}
TIMER_SILENCE_SECONDS = 5
PLACE_FIELDS = (keys.POD_FIELD, keys.VERSION_FIELD, keys.RAN_BY_FIELD, b"worker_name")
IDS_PER_READ = 500


@dataclass(frozen=True)
class JobRow:
    id: str
    state: str
    queue: str
    time: datetime | None  # when it is due, or entered this state
    hand_backs: int
    pod: str | None  # of its latest attempt
    version: str | None
    description: str


@dataclass(frozen=True)
class WorkerRow:
    name: str
    state: str
    queues: list[str]
    running: int


class Inspector:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        seconds, microseconds = self._redis.time()
        self.now: float = seconds + microseconds / 1e6

    def count(self, state: str, queue: str) -> int:
        key = _key(state, queue)
        if state == "waiting":
            return int(self._redis.llen(key)) + self._sorted(queue)
        return int(self._redis.zcard(key)) - self._expired(state, queue)

    def ids(self, state: str, queue: str, start: int, stop: int) -> list[str]:
        """In the order in which they will run, or expire."""
        key = _key(state, queue)
        if state == "waiting":
            in_lanes = self._sorted(queue)
            unsorted = (
                self._redis.lrange(key, max(0, start - in_lanes), stop - in_lanes - 1)
                if stop > in_lanes
                else []
            )
            return (self._ids_in_lanes(queue, start, stop) if start < in_lanes else []) + list(
                map(text, unsorted)
            )
        # A job that is kept for ever may have a negative score, and so rank before the expired ones.
        kept, expired = self._redis.zcount(key, "-inf", "(0"), self._expired(state, queue)
        spans = ((start, min(stop, kept)), (max(start, kept) + expired, stop + expired))
        members = [text(each) for a, b in spans if a < b for each in self._redis.zrange(key, a, b - 1)]
        return [member.rpartition(":")[0] if state == "running" else member for member in members]

    def jobs(self, state: str, queue: str, start: int, stop: int) -> list[JobRow]:
        return self.rows(state, queue, self.ids(state, queue, start, stop))

    def ids_on_version(self, state: str, queue: str, version: str) -> list[str]:
        return [job_id for job_id, ran_on in self.versions(state, queue).items() if ran_on == version]

    def versions(self, state: str, queue: str) -> dict[str, str]:
        """By id, the version of the latest attempt. It reads every job in that state, a few at a time."""
        found: dict[str, str] = {}
        # From the end: ids leave at the front, as they run or expire, which then makes it skip none.
        for stop in range(self.count(state, queue), 0, -IDS_PER_READ):
            ids = self.ids(state, queue, max(0, stop - IDS_PER_READ), stop)[::-1]
            reads = self._redis.pipeline(transaction=False)
            for job_id in ids:
                reads.hmget(raw(keys.job(job_id)), PLACE_FIELDS)
            for job_id, place in zip(ids, reads.execute(raise_on_error=False), strict=True):
                if isinstance(place, list) and (version := _pod_and_version(*place)[1]):
                    found[job_id] = version
        return dict(reversed(found.items()))

    def rows(self, state: str, queue: str, ids: list[str]) -> list[JobRow]:
        reads = self._redis.pipeline(transaction=False)
        for job_id in ids:
            reads.hmget(
                raw(keys.job(job_id)),
                "description",
                TIME_FIELDS.get(state, "created_at"),
                *PLACE_FIELDS,
                *COUNT_FIELDS,
            )
            reads.zscore(_key("scheduled", queue), raw(job_id))
        replies = iter(reads.execute())
        rows = []
        for job_id, (description, entered, *more), score in zip(ids, replies, replies, strict=True):
            time = _time(score if state == "scheduled" else entered)
            place, hand_backs = more[: len(PLACE_FIELDS)], hand_backs_of(*more[len(PLACE_FIELDS) :])
            rows.append(
                JobRow(
                    job_id,
                    state,
                    queue,
                    time,
                    hand_backs,
                    *_pod_and_version(*place),
                    text(description or b""),
                )
            )
        return rows

    def queue_and_status(self, job_id: str) -> tuple[str, str] | None:
        queue, status = self._redis.hmget(raw(keys.job(job_id)), "origin", "status")
        return (text(queue), text(status)) if queue and status else None

    def overdue(self, queue: str) -> int:
        return int(self._redis.zcount(_key("scheduled", queue), "-inf", self.now - 1))

    def has_scheduler(self, queue: str) -> bool:
        """Ours or RQ's."""
        return bool(self._redis.exists(raw(f"{KEY_PREFIX}scheduler-lock:{queue}")))

    def timers(self) -> list[str]:
        since = self.now - TIMER_SILENCE_SECONDS
        return sorted(map(text, self._redis.zrangebyscore(f"{keys.OURS}timers", since, "+inf")))

    def workers(self) -> list[WorkerRow]:
        worker_keys = sorted(map(text, self._redis.smembers(f"{KEY_PREFIX}workers")))
        live_leases = self._redis.zrangebyscore(f"{keys.OURS}leases", self.now, "+inf")
        reads = self._redis.pipeline(transaction=False)
        for key in worker_keys:
            reads.hmget(raw(key), "state", "queues", keys.LEASE_FIELD)
            reads.scard(raw(f"{key}:executions"))
        replies = iter(reads.execute())
        return [
            WorkerRow(
                key.removeprefix(f"{KEY_PREFIX}worker:"),
                text(state or b"starting"),
                text(queues).split(","),
                running or int(state == b"busy"),
            )
            for key, (state, queues, lease), running in zip(worker_keys, replies, replies, strict=True)
            if queues and (not lease or lease in live_leases)
        ]

    def worker_problems(self) -> dict[str, str]:
        """By name, why a worker has slots that take no jobs."""
        reads = self._redis.pipeline(transaction=False)
        for lease in self._redis.zrangebyscore(f"{keys.OURS}leases", self.now, "+inf"):
            reads.hmget(f"{keys.OURS}lease:{text(lease)}", "terms", "problem")
        return {json.loads(terms)["name"]: text(problem) for terms, problem in reads.execute() if problem}

    def workers_with(self, feature: str) -> set[str]:
        reads = self._redis.pipeline(transaction=False)
        for lease in self._redis.zrangebyscore(f"{keys.OURS}leases", self.now, "+inf"):
            reads.hget(f"{keys.OURS}lease:{text(lease)}", "terms")
        all_terms = map(json.loads, filter(None, reads.execute()))
        return {terms["name"] for terms in all_terms if feature in terms.get("features", ())}

    def _sorted(self, queue: str) -> int:
        return int(self._redis.hget(raw(keys.flow(queue)), "sorted") or 0)

    def _ids_in_lanes(self, queue: str, start: int, stop: int) -> list[str]:
        """Key by key, in the order of their turns."""
        ids: list[str] = []
        first, passed = 0, 0
        while passed < stop and (
            turns := self._redis.zrange(raw(keys.turns(queue)), first, first + IDS_PER_READ - 1)
        ):
            lanes, reads = (
                [raw(keys.lane(queue, text(key))) for key in turns],
                self._redis.pipeline(transaction=False),
            )
            for lane in lanes:
                reads.zcard(lane)
            for lane, size in zip(lanes, reads.execute(), strict=True):
                if passed < stop and passed + size > start:
                    reads.zrange(lane, max(0, start - passed), stop - passed - 1)
                passed += size
            ids += [text(job_id) for found in reads.execute() for job_id in found]
            first += IDS_PER_READ
        return ids

    def _expired(self, state: str, queue: str) -> int:
        return int(self._redis.zcount(_key(state, queue), 0, self.now)) if state in EXPIRING else 0


def _key(state: str, queue: str) -> bytes:
    return raw(f"{KEY_PREFIX}{STATES[state]}:{queue}")


def _pod_and_version(*place: bytes | None) -> tuple[str | None, str | None]:
    pod, version, ran_by, worker = place
    if worker and worker != ran_by:  # a worker that records neither has run it since
        return None, None
    return text(pod or b"") or None, text(version or b"") or None


def _time(stored: bytes | float | None) -> datetime | None:
    try:
        if isinstance(stored, float):
            return due_of(stored)
        return datetime.fromisoformat(text(stored or b"")).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
