"""Checks what Redis holds at the end of a chaos run: each job's records, and that nothing else is left."""

import math
import re

from rq.job import Job
from rq.results import Result

from chaos import app
from chaos.workload import QUEUES

FOR_EVER_SECONDS = 100 * 365 * 86400
PERMANENT_KEYS = re.compile(
    r"rq:(queues|(finished|failed):\w+|dq:v1:(state|timers|stats:\w+)|rl-keys|rl:\w+"
    r"|dq:v1:(failures|failure-groups|failure-group:\w+):\w+"  # for as long as there are failed jobs
    r"|job:job-\d+:dependents)"  # RQ's producer adds this with no expiry to a parent that has ended
)
EXPIRING_KEYS = re.compile(
    r"rq:dq:v1:unmet:.+|"  # a cache of the last release's
    r"rq:((job|results):(job-\d+|[-0-9a-f]{36})|job::job-\d+:dependencies|worker:[^:]+|clean_registries:\w+"
    r"|clean_started_registry:\w+|clean_groups|scheduler-lock:\w+|dq:v1:(bell|timer-bell|watcher):\w+"
    r"|dq:v1:(staged|stops|holds|replaced-failures|key-state|opening|last-crash|history|history-read|failure-sweep):.+"
    r"|dq:v1:(deaths|failing|missed-runs|scaled-queues|changes)"
    r"|dq:v1:receipts(-before)?|scheduler:rq-delayed)"
)


def read_jobs(specs, redis):
    """Yields each spec with its job's status, the registries that list it, and its results."""
    listed = {
        (status, queue): set(redis.zrange(f"rq:{status}:{queue}", 0, -1))
        for status in ("finished", "failed", "deferred")
        for queue in QUEUES
    }
    statuses = _in_chunks(specs, redis, lambda batch, spec: batch.hget(f"rq:job:{spec.name}", "status"))
    streams = _in_chunks(specs, redis, lambda batch, spec: batch.xrange(f"rq:results:{spec.name}"))
    for spec, status, stream in zip(specs, statuses, streams, strict=True):
        # A run that fails after it has booked its own id keeps its traceback there, and ends no job.
        ends = [(id, fields) for id, fields in stream if b"dq:v1:replaced" not in fields]
        results = [Result.restore(spec.name, id.decode(), fields, redis) for id, fields in ends]
        registries = [registry for registry, ids in listed.items() if spec.name.encode() in ids]
        yield spec, status and status.decode(), registries, results


def end_problems(spec, status, registries, results):
    """At most one: whether the job has come to the end that its plan has."""
    expected = [step.result for step in spec.steps if step.result and not spec.is_blocked]
    types = [result.type for result in results]
    if spec.ttl == 0 and not spec.is_blocked:
        if status or results:
            yield "kept" if status == spec.last_status else "stuck", f"{status} with {types}"
    elif status is None:
        yield "lost", "it is not in Redis"
    elif status not in ("finished", "failed", spec.last_status):
        yield "stuck", status
    elif status == spec.last_status and len(types) > len(expected):
        yield "recorded twice", str([result.worker_name for result in results])
    elif status != spec.last_status or types != expected:
        yield "wrong outcome", f"{status} with {[(result.type, result.exc_string) for result in results]}"
    elif registries != [(status, spec.queue)]:
        yield "wrong registry", f"{status}, and in {registries}"


def result_problems(spec, results):
    for result in results:
        if result.type == Result.Type.SUCCESSFUL and spec.result_size:
            token, noise = result.return_value
            if noise != app.noise(token, spec.result_size):
                yield "damaged", f"its result has {len(noise):,} bytes of {spec.result_size:,}"
        if result.type == Result.Type.FAILED:
            error = app.CallbackFailure if spec.failure_callback_raises else app.PlannedFailure
            if error.__name__ not in (last_line := result.exc_string.splitlines()[-1]):
                yield "wrong error", last_line


def ttl_problems(spec, results, redis):
    if not spec.ttl or spec.is_blocked:
        return
    expected = math.inf if _is_kept_for_ever(spec) else math.ceil(spec.ttl)
    for key in (f"rq:job:{spec.name}", f"rq:results:{spec.name}"):
        expiry = redis.pexpiretime(key)
        seconds = math.inf if expiry == -1 else round(expiry / 1000 - results[-1].created_at.timestamp())
        if seconds != expected:
            yield "wrong ttl", f"{key} is kept for {seconds} s, not {expected}"
    try:
        Job.fetch(spec.name, redis)
    except ValueError as error:
        yield "wrong ttl", f"RQ can't read the job: {error}"


def leaked_keys(specs, redis):
    kept = {f"rq:deferred:{spec.queue}" for spec in specs if spec.is_blocked}
    for spec in specs:
        if spec.withdrawn_by == "cancel":
            kept |= {f"rq:job:{spec.name}", f"rq:canceled:{spec.queue}"}
        if spec.is_blocked or _is_kept_for_ever(spec):
            kept |= {f"rq:job:{spec.name}", f"rq:job::{spec.name}:dependencies", f"rq:results:{spec.name}"}
    keys = [key.decode() for key in redis.scan_iter(count=10_000)]
    for key, ttl in zip(keys, _in_chunks(keys, redis, lambda batch, key: batch.ttl(key)), strict=True):
        is_expiring = ttl != -1 and EXPIRING_KEYS.fullmatch(key)
        if not (is_expiring or key in kept or PERMANENT_KEYS.fullmatch(key)):
            yield key


def _is_kept_for_ever(spec):
    return spec.ttl is not None and not 0 <= spec.ttl <= FOR_EVER_SECONDS


def _in_chunks(items, redis, ask):
    for first in range(0, len(items), 2000):
        batch = redis.pipeline(transaction=False)
        for item in items[first : first + 2000]:
            ask(batch, item)
        yield from batch.execute()
