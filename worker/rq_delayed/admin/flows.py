"""Tells a person of a queue's rules, and of what would keep them from holding."""

import json
from collections.abc import Sequence
from typing import Any

from redis import Redis

from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.workers import WorkerRow
from rq_delayed.model import keys
from rq_delayed.model.text import raw, text
from rq_delayed.model.words import counted, duration
from rq_delayed.store.health.roster import serving
from rq_delayed_protocol.load import Flow
from rq_delayed_protocol.rules import Rate

MOST_KEYS_SHOWN = 100
LIMIT_WORDS = {
    "rate": "rate",
    "concurrency": "concurrency",
    "key_rate": "each key's rate",
    "key_concurrency": "each key's concurrency",
}


def describe_pause(flow: Flow) -> str | None:
    if "resource" in flow.paused_by:
        return "paused by the resource" + (", and by hand" if "hand" in flow.paused_by else "")
    if flow.keys_resume_in and flow.held_by not in ("paused", "snoozed"):
        return f"keys are snoozed by their jobs, for up to {duration(flow.keys_resume_in)} more"
    until = "until it is resumed" if flow.resumes_in is None else f"for {duration(flow.resumes_in)} more"
    return {"paused": f"paused by hand, {until}", "snoozed": f"snoozed by a job, {until}"}.get(
        flow.held_by or ""
    )


def describe_limit(flow: Flow | None, name: str) -> str:
    value = getattr(flow, name, None) or "unlimited"
    return f"{LIMIT_WORDS[name]} {value}" + (" (by hand)" if flow and name in flow.by_hand else "")


def describe_limits(flow: Flow) -> list[str]:
    limits = [
        describe_limit(flow, name) for name in LIMIT_WORDS if getattr(flow, name) or name in flow.by_hand
    ]
    own = flow.keys_with_own_limits
    return limits + ([f"own limits for {counted(own, 'key')}"] if own else [])


def describe(flow: Flow | None) -> str:
    if not flow:
        return "no rules"
    causes = {"rate": "its rate", "concurrency": "its concurrency", "keys": "their keys"}
    parts = [
        describe_pause(flow),
        *describe_limits(flow),
        flow.keys and f"jobs wait under {counted(flow.keys, 'key')}",
        flow.held_by in causes and f"jobs are held by {causes[flow.held_by or '']}",
    ]
    return "; ".join(part for part in parts if isinstance(part, str)) or "no rules"


def own_limits(redis: Redis, queue: str, key: str | None = None) -> dict[str, str]:
    """By key: that of `key`, or some of all."""
    client: Any = redis
    name = raw(keys.key_limits(queue))
    if key is not None:
        stored = {raw(key): limits} if (limits := client.hget(name, key)) else {}
    else:
        stored = dict(sorted(client.hscan(name, count=MOST_KEYS_SHOWN)[1].items())[:MOST_KEYS_SHOWN])
    return {text(each): _describe_own(json.loads(limits)) for each, limits in stored.items()}


def _describe_own(limits: dict[str, Any]) -> str:
    shown = {name: Rate(*value) if isinstance(value, list) else value for name, value in limits.items()}
    return "; ".join(f"{name} {value or 'unlimited'}" for name, value in sorted(shown.items(), reverse=True))


def doubts(inspector: Inspector, queue: str, workers: Sequence[WorkerRow]) -> list[str]:
    """Why a rule for this queue may not do what its author thinks."""
    its_workers = serving(workers, queue)
    if not its_workers and not inspector.has_scheduler(queue):
        return [f"no worker or timer serves the queue {queue!r}"]
    if others := [worker.name for worker in its_workers if not worker.lease]:
        are = f"{others[0]} is" if len(others) == 1 else f"{others[0]} and {len(others) - 1:,} more are"
        return [f"the worker {are} stock RQ, and will ignore the rules of {queue!r}"]
    return []
