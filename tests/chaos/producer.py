"""Enqueues the jobs of a chaos run."""

import time
from datetime import UTC, datetime

from rq import Callback, RateLimit, Repeat, Retry
from rq.job import Dependency, Job

from chaos import app
from chaos.plans import GIVEN_RETRIES
from chaos.workload import KEPT_SECONDS


def enqueue(redis, specs):
    """Gives a debounced spec its job's id as its name."""
    batch = redis.pipeline()
    for spec in specs:
        options = _options(spec)
        if spec.parents:
            batch.execute()  # the parents may be in it
        elif not (spec.rate_limited or spec.debounce):
            options["pipeline"] = batch
            if not batch.explicit_transaction:
                batch.multi()

        queue = spec.producer(spec.queue, connection=redis)
        queue = queue.with_key(spec.key) if spec.key else queue
        spec.due = time.time() + (0 if spec.max_wait else spec.delay or 0)
        if spec.debounce:
            options |= {"job_id": None, "max_wait": spec.max_wait}
            spec.name = queue.debounce(spec.debounce, spec.delay, spec.function, **options).id
        elif spec.delay is None:
            queue.enqueue(spec.function, **options)
        else:
            queue.enqueue_at(datetime.fromtimestamp(spec.due, UTC), spec.function, **options)
    batch.execute()


def withdraw(redis, specs):
    """With RQ's own tools, which know nothing of lanes."""
    for spec in specs:
        if spec.withdrawn_by in ("cancel", "delete"):
            getattr(Job.fetch(spec.name, redis), spec.withdrawn_by)()


def _options(spec):
    orders = {"plan": spec.plan, "interval": spec.interval, "call": spec.call}
    options = {"job_id": spec.name, "args": (spec.seconds,), "kwargs": orders, "result_ttl": KEPT_SECONDS}
    if spec.plan in GIVEN_RETRIES:
        options["retry"] = Retry(len(spec.steps) - 1, spec.interval)
    if spec.plan == "repeat":
        options["repeat"] = Repeat(len(spec.steps) - 1, spec.interval)
    if spec.has_callbacks:
        options["on_success"] = Callback(app.on_success)
        options["on_failure"] = Callback(
            app.on_failure_raise if spec.failure_callback_raises else app.on_failure
        )
    if spec.withdrawn_by == "expire":
        options["ttl"] = 2
    if spec.rate_limited:
        options["rate_limit"] = RateLimit(key="scarce", concurrency=5)
    if spec.parents:
        options["depends_on"] = Dependency([parent.name for parent in spec.parents], spec.allows_failure)
    if isinstance(spec.ttl, float):
        orders["own_ttl"] = spec.ttl
    elif spec.ttl is not None:
        options["failure_ttl" if spec.last_status == "failed" else "result_ttl"] = spec.ttl
    if spec.payload_size:
        orders["payload"] = app.noise(spec.name, spec.payload_size)
    if spec.result_size:
        orders["result_size"] = spec.result_size
    return options
