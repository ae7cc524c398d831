"""Moves large arguments and results with plain commands, on the job's own thread.

Inside a script they would hold Redis up, and every other job of the batch with it.
"""

import threading
from collections.abc import Sequence
from itertools import chain
from operator import length_hint
from typing import Any, Literal

from redis import Redis
from redis.client import Pipeline
from redis.exceptions import OutOfMemoryError

from rq_delayed.model import keys
from rq_delayed.model.claims import Claim
from rq_delayed.model.outcomes import Outcome, check_size
from rq_delayed.model.text import raw
from rq_delayed.store.jobs.commits import Request, commit_request
from rq_delayed.store.jobs.receipts import new_receipt
from rq_delayed.store.leases.lease import Terms
from rq_delayed.store.session import Session

INLINE_BYTES = 32 * 1024  # as in job.lua
STAGED_SECONDS = 600
MOST_BYTES_WHEN_FULL = 8 * 1024 * 1024  # as in full.lua

# More at once would fill Redis's buffers, and share the link so thinly that they time out.
_transfers = threading.Semaphore(2)


def stage_fields(
    redis: Redis, fields: Sequence[Any], pipeline: Pipeline | None = None
) -> tuple[Sequence[Any], str | Literal[False]]:
    """Sends the large ones of a new job's fields and values ahead. Returns the rest, and where those are."""
    small: list[Any] = []
    large: list[Any] = []
    for name, value in zip(fields[::2], fields[1::2], strict=True):
        (large if length_hint(value) > INLINE_BYTES // 2 else small).extend((name, value))
    if not large:
        return fields, False
    copy, writes = keys.staged("new", new_receipt()), redis.pipeline() if pipeline is None else pipeline
    writes.execute_command("HSET", copy, *large)
    writes.expire(copy, STAGED_SECONDS)
    if pipeline is None:
        writes.execute()
    return small, copy


def fetch_left_out(redis: Redis, claim: Claim) -> bool:
    """Completes a claim's fields. Returns False if its job has been deleted or replaced meanwhile."""
    assert claim.left_out
    check_size("data (its arguments and meta)", sum(claim.left_out.values()))
    names = [b"created_at", *claim.left_out]
    with _transfers:
        reply: Any = redis.hmget(raw(keys.job(claim.job_id)), names)
    created_at, *values = reply
    if created_at != claim.fields.get(b"created_at") or None in values:
        return False
    claim.fields.update(zip(claim.left_out, values, strict=True))
    claim.left_out = None
    return True


def is_large(outcome: Outcome) -> bool:
    may_be_large = (outcome.result and outcome.result.payload) or outcome.fields or outcome.commands
    return bool(may_be_large) and _size_of(outcome) > INLINE_BYTES


def _size_of(outcome: Outcome) -> int:
    size = len(outcome.result.payload or b"") if outcome.result else 0
    if outcome.fields or outcome.commands:
        size += sum(map(len, chain(outcome.fields.values(), *outcome.commands)))
    return size


def stage(session: Session, claim: Claim, outcome: Outcome, terms: Terms) -> Request:
    """Writes an outcome's large values to copies of the job's keys, and returns the request for the rest.

    The commit renames the copies into place, which costs nothing. Until then nobody sees them.
    """
    request = commit_request(claim, outcome)
    originals = {"job": raw(keys.job(claim.job_id)), "results": raw(keys.results(claim.job_id))}
    writes: dict[str, list[Sequence[Any]]] = {"job": [], "results": []}  # commands, without their key
    if outcome.result and _is_long(outcome.result.payload or b""):
        kind, started, ended, *payload = request.pop("result")
        entry = ("type", kind, "worker_name", terms.name, "execution_id", claim.execution_id, *payload)
        times = ("execution_started_at", started, "execution_ended_at", ended)
        place = {keys.POD_FIELD: terms.pod, keys.VERSION_FIELD: terms.version}
        where = [] if claim.termination else [part for pair in place.items() if pair[1] for part in pair]
        writes["results"].append(("XADD", "MAXLEN", "~", 10, "*", *entry, *times, *where))
    if _is_long(*outcome.fields.values()):
        writes["job"].append(("HSET", *request.pop("fields")))
    if outcome.commands:
        large = {command[1] for command in outcome.commands if _is_long(*command)}
        parts = {key: part for part, key in originals.items() if key in large}
        request["commands"] = []
        for command in outcome.commands:
            # A key's short writes go with its long ones, to keep their order.
            if command[0] in (b"HSET", b"XADD") and command[1] in parts:
                writes[parts[command[1]]].append((command[0], *command[2:]))
            else:
                request["commands"].append(command)
    request["staged"] = [part for part in writes if writes[part]]

    def write() -> Request:
        transaction = session.redis.pipeline()
        for part in request["staged"]:
            copy = raw(keys.staged(part, claim.execution))
            transaction.unlink(copy)
            transaction.execute_command("COPY", originals[part], copy)
            for name, *values in writes[part]:
                transaction.execute_command(name, copy, *values)
            transaction.expire(copy, STAGED_SECONDS)
        try:
            with _transfers:
                transaction.execute()
        except OutOfMemoryError:  # only a script may write to a full Redis, and jobs must go on
            if _size_of(outcome) > MOST_BYTES_WHEN_FULL:
                raise
            return commit_request(claim, outcome)
        return request

    return session.insist(write)


def _is_long(*values: bytes) -> bool:
    return sum(map(len, values)) > INLINE_BYTES // 2
