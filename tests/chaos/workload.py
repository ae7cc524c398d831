"""Which jobs a seed makes, and the producer that enqueues them."""

import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from rq import Callback, Queue, RateLimit, Retry
from rq.job import Dependency

from chaos import app
from rq_delayed import DelayedQueue

QUEUES = ("high", "default")
KEPT_SECONDS = 86400  # results must outlast the run


@dataclass(kw_only=True)
class Spec:
    name: str
    function: object = app.plain
    queue: str = "default"
    producer: type = DelayedQueue
    seconds: float = 0
    outcome: str = "succeed"
    retry_interval: int = 0
    delay: float | None = None
    has_callback: bool = False
    rate_limited: bool = False
    parents: tuple[str, ...] = ()
    due: float = 0  # set when it is enqueued


def make_specs(seed, count):
    rng, specs = random.Random(f"{seed} jobs"), []
    for number in range(count):
        spec = Spec(
            name=f"job-{number}",
            function=rng.choice([app.plain, app.coroutine]),
            queue=rng.choice(QUEUES),
            producer=rng.choice([Queue, DelayedQueue]),
            # The longest outlast the grace period.
            seconds=rng.random() * rng.choices([0, 0.05, 0.5, 8], [800, 180, 19, 1])[0],
            outcome=rng.choices(["succeed", "retry", "fail"], [95, 4, 1])[0],
            retry_interval=rng.choice([0, 1]),
            has_callback=rng.random() < 0.04,
            rate_limited=rng.random() < 0.005,
        )
        if specs and rng.random() < (0.5 if specs[-1].outcome == "fail" else 0.03):
            spec.parents = tuple(parent.name for parent in specs[-rng.randint(1, 2) :])
        elif rng.random() < 0.4:
            spec.delay = rng.uniform(0, 5)
        specs.append(spec)
    return specs


def enqueue(redis, specs):
    batch = redis.pipeline()
    for spec in specs:
        options = {"job_id": spec.name, "args": (spec.name, spec.seconds, spec.outcome)}
        if spec.outcome == "retry":
            options["retry"] = Retry(1, spec.retry_interval)
        if spec.has_callback:
            options["on_failure" if spec.outcome == "fail" else "on_success"] = Callback(app.callback)
        if spec.rate_limited:
            options["rate_limit"] = RateLimit(key="scarce", concurrency=5)
        if spec.parents:
            options["depends_on"] = Dependency(list(spec.parents), allow_failure=True)
            batch.execute()  # the parents may be in it
        elif not spec.rate_limited:
            options["pipeline"] = batch
            if not batch.explicit_transaction:
                batch.multi()

        queue = spec.producer(spec.queue, connection=redis)
        spec.due = time.time() + (spec.delay or 0)
        if spec.delay is None:
            queue.enqueue(spec.function, result_ttl=KEPT_SECONDS, **options)
        else:
            due = datetime.fromtimestamp(spec.due, UTC)
            queue.enqueue_at(due, spec.function, result_ttl=KEPT_SECONDS, **options)
    batch.execute()
