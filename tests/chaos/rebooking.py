"""A running job enqueues its next run under its own id."""

import os
import time
from datetime import timedelta

from redis import Redis, RedisError
from rq import Callback, Queue

from rq_delayed import DelayedQueue


def rebook(job, token, delay):
    """Books once at most, and only while this run has the job: else the app itself would add runs."""
    booked_by = (*job.kwargs.get("booked_by", ()), token)
    options = {
        "job_id": job.id,
        "args": job.args,
        "kwargs": job.kwargs | {"booked_by": booked_by},
        "description": f"booked by {token}",
        "result_ttl": job.result_ttl,
        "failure_ttl": job.failure_ttl,
    }
    if job.success_callback:
        options |= {
            "on_success": Callback(job.success_callback),
            "on_failure": Callback(job.failure_callback),
        }
    as_claimed = [b"started", job.worker_name.encode(), job.description.encode()]

    with Redis.from_url(os.environ["CHAOS_REDIS_URL"]) as redis:
        queue = (Queue, DelayedQueue)[int(token, 16) % 2](job.origin, connection=redis)

        def book(writes):
            if writes.hmget(job.key, "status", "worker_name", "description") != as_claimed:
                return
            writes.multi()
            if delay:
                queue.enqueue_in(timedelta(seconds=delay), job.func_name, pipeline=writes, **options)
            else:
                queue.enqueue(job.func_name, pipeline=writes, **options)

        while True:
            try:
                return redis.transaction(book, job.key)
            except RedisError:  # it is being restarted
                time.sleep(0.1)
