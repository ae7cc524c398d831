"""Pauses, limits and lanes in Redis. flow.lua describes the records."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from redis import Redis, RedisError

from rq_delayed.model import keys
from rq_delayed.model.text import text
from rq_delayed.store.replies import read_reply
from rq_delayed.store.scripts import run_script
from rq_delayed.store.session import Session
from rq_delayed_protocol.load import Flow
from rq_delayed_protocol.rules import KeyRules, QueueRules, Rate

log = logging.getLogger(__name__)

LIMITS = ("rate", "concurrency", "key_rate", "key_concurrency")
Limits = Mapping[str, Rate | int | Literal[False]]
"""By the names in LIMITS. False lifts one."""


@dataclass(frozen=True)
class _Change:
    is_paused_by_resource: bool


@dataclass(frozen=True)
class _Step:
    moved: int
    has_more: bool


@dataclass(frozen=True)
class _Sync:
    contested: list[str]
    cursor: str


def pause(redis: Redis, queue: str, length: timedelta | None) -> None:
    run_script(redis, "flow.set_rules", {"queue": queue, "pause": length is None or length.total_seconds()})


def resume(redis: Redis, queue: str) -> bool:
    """Returns whether the resource still pauses it."""
    reply = run_script(redis, "flow.set_rules", {"queue": queue, "resume": True})
    return read_reply(_Change, reply).is_paused_by_resource


def set_limits(redis: Redis, queue: str, limits: Limits, key: str | None = None) -> None:
    run_script(redis, "flow.set_rules", {"queue": queue, "limits": limits, **({"key": key} if key else {})})


def clear_limits(redis: Redis, queue: str, key: str | None = None, only: str | None = None) -> None:
    """`only` is one of LIMITS."""
    which = {name: value for name, value in {"key": key, "only": only}.items() if value}
    run_script(redis, "flow.set_rules", {"queue": queue, "clear": True, **which})


def release(redis: Redis, queue: str, *, only_for_stock: bool = False) -> Iterator[int]:
    """Moves the jobs in a queue's lanes to RQ's list, and yields how many each step has moved."""
    args = {"queue": queue, "only_for_stock": only_for_stock}
    while True:
        step = read_reply(_Step, run_script(redis, "flow.release_lanes", args))
        yield step.moved
        if not step.has_more:
            return


def release_for_stock_workers(redis: Redis, queues: Sequence[str]) -> int:
    """For a worker that leaves: in a rollback it may be the last that knows lanes. Returns the jobs moved."""
    client: Any = redis
    try:
        flowing = set(map(text, client.smembers(keys.FLOWS))).intersection(queues)
        return sum(sum(release(redis, queue, only_for_stock=True)) for queue in flowing)
    except RedisError as error:  # The lease is closed, so a managed Redis may have left.
        log.warning("Could not put keyed jobs back on RQ's list: %s", error)
        return 0


def sweep(session: Session, queues: Sequence[str]) -> bool:
    """Returns whether there is more to do at once."""
    return session.ask(_Step, "flow.sweep", queues=queues).has_more


class ResourceRules:
    """A resource's rules, which each of its timers keeps in force until one with newer rules runs."""

    def __init__(self, rules: Sequence[QueueRules], *, group: str, generation: float) -> None:
        self._stored = {each.name: stored for each in rules if (stored := _as_stored(each))}
        self._group, self._generation = group, generation
        self._digest = hashlib.sha256(json.dumps(self._stored, sort_keys=True).encode()).hexdigest()

    def sync(self, session: Session, queues: Sequence[str], *, is_thorough: bool) -> list[str]:
        """Returns the queues for which another resource has set other rules."""
        identity = {"group": self._group, "generation": self._generation, "digest": self._digest}
        args = {**identity, "rules": self._stored, "queues": queues, "is_thorough": is_thorough}
        steps = [session.ask(_Sync, "flow.sync_rules", **args)]
        while steps[-1].cursor:
            steps.append(session.ask(_Sync, "flow.sync_rules", **args, cursor=steps[-1].cursor))
        return sorted({queue for step in steps for queue in step.contested})


def _as_stored(rules: QueueRules) -> str | None:
    per_key = rules.per_key or KeyRules()
    fields = {
        "paused": rules.paused,
        "rate": rules.rate and Rate.parse(rules.rate),
        "concurrency": rules.concurrency,
        "key_rate": per_key.rate and Rate.parse(per_key.rate),
        "key_concurrency": per_key.concurrency,
    }
    given = {name: value for name, value in fields.items() if value}
    return json.dumps(given) if given else None


def read_flow(document: bytes) -> Flow:
    """From what reading.lua reports, in which -1 is never."""
    report: dict[str, Any] = json.loads(document)
    resource, hand = report["resource"] or {}, report["hand"] or {}
    limits: dict[str, Any] = {name: hand.get(name, resource.get(name)) or None for name in LIMITS}
    rate, key_rate = (limits[name] and Rate(*limits[name]) for name in ("rate", "key_rate"))
    pauses = {"resource": resource.get("paused"), "hand": report["paused_for"]}
    return Flow(
        held_by=report.get("held_by"),
        opens_in=None if report["opens_in"] < 0 else report["opens_in"],
        resumes_in=None if report["opens_in"] < 0 else max(report["paused_for"], report["snoozed_for"]),
        keys_resume_in=report["keys_snoozed_for"],
        paused_by=[who for who, pauses_it in pauses.items() if pauses_it],
        rate=rate and str(rate),
        starts_per_second=rate and rate.starts / rate.seconds,
        concurrency=limits["concurrency"],
        key_rate=key_rate and str(key_rate),
        key_concurrency=limits["key_concurrency"],
        by_hand=[name for name in LIMITS if name in hand],
        keys=report["keys"],
        keys_with_own_limits=report["own_limits"],
        key_slots=report.get("key_slots"),
    )
