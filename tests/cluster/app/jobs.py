"""The jobs of the cluster tests, and what those tests call in a pod to schedule and count them."""

import asyncio
import json
import os
import socket
import tempfile
import time
from datetime import UTC, datetime, timedelta
from functools import cache
from urllib.request import urlopen

from redis import Redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry
from rq import get_current_job
from rq.command import send_stop_job_command

from rq_delayed import DelayedQueue

EVENTS = "test:events"
RELEASED = "test:released"

jobs_of_this_process = []


@cache
def connection():
    return Redis.from_url(os.environ["RQ_REDIS_URL"])


def record(event, redis=None):
    entry = {"event": event, "job": get_current_job().id, "pod": socket.gethostname(), "time": time.time()}
    (redis or connection()).rpush(EVENTS, json.dumps(entry))


def sleep(seconds):
    record("start")
    time.sleep(seconds)
    record("end")


async def sleep_async(seconds):
    record("start")
    await asyncio.sleep(seconds)
    record("end")


def sleep_through_outages(seconds):
    """Like `sleep`, but it waits for a Redis that is away, and may then send the same event again."""
    patient = Redis.from_url(os.environ["RQ_REDIS_URL"], retry=Retry(ConstantBackoff(0.5), -1))
    record("start", patient)
    time.sleep(seconds)
    record("end", patient)


def hold(seconds):
    """Outlasts any grace period: runs until `release` is called, looking every so many seconds."""
    record("start")
    while not connection().exists(RELEASED, f"{RELEASED}:{get_current_job().id}"):
        time.sleep(seconds)
    record("end")


def wait_for_room(_seconds):
    """Runs while Redis has a maxmemory, and writes nothing."""
    while connection().info("memory")["maxmemory"]:
        time.sleep(0.2)


def release(*jobs):
    """Let these `hold` jobs end, or all of them."""
    connection().mset({f"{RELEASED}:{job}": 1 for job in jobs} or {RELEASED: 1})


def count_in_a_global(_seconds):
    jobs_of_this_process.append(get_current_job().id)
    record(f"job {len(jobs_of_this_process)} of its process")


def hold_and_tidy_up(seconds):
    try:
        hold(seconds)
    finally:
        record("finally")


def stop(job):
    send_stop_job_command(connection(), job)


def tick(*args, **kwargs):
    """For a schedule."""
    run = {"due": get_current_job().meta["due"], "time": time.time(), "args": args, "kwargs": kwargs}
    connection().rpush("test:ticks", json.dumps(run))


def store_schedule(first_in):
    """A daily one. Returns when it is first due."""
    start = datetime.now(UTC) + timedelta(seconds=first_in)
    queue = DelayedQueue(connection=connection())
    return queue.set_schedule("daily", "jobs.tick", every="1d", start=start).next_run.timestamp()


def ticks():
    return [json.loads(run) for run in connection().lrange("test:ticks", 0, -1)]


def exhaust_memory_once(_seconds):
    record("start")
    if connection().set("test:exhausted", 1, nx=True):
        bytes([1]) * 2**30
    record("end")


def write_a_temporary_file(_seconds):
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        file.write(b"report")


def make_due(jobs):
    """Bring scheduled jobs of the default queue forward to now."""
    key = DelayedQueue(connection=connection()).scheduled_job_registry.key
    connection().zadd(key, dict.fromkeys(jobs, time.time()))


def schedule(count=1, *, seconds=0, delay=0, spread=0, queue="default", job="sleep"):
    """Schedule jobs that last `seconds`, due evenly from `delay` to `delay + spread`. Returns their ids."""
    target = DelayedQueue(queue, connection=connection())
    delays = (timedelta(seconds=delay + spread * n / count) for n in range(count))
    # RQ's defaults are shorter than a test on a slow machine.
    limits = {"job_timeout": 3600, "result_ttl": 3600}
    return [target.enqueue_in(due_in, f"jobs.{job}", seconds, **limits).id for due_in in delays]


def events(job=None):
    """Every start and end so far, of one job or of all, oldest first."""
    entries = map(json.loads, connection().lrange(EVENTS, 0, -1))
    return [entry for entry in entries if job in (None, entry["job"])]


def load():
    """What this timer answers at /load."""
    with urlopen(f"http://127.0.0.1:{os.environ['RQ_DELAYED_PORT']}/load") as response:
        return json.load(response)


def counts(queue="default"):
    """How many of a queue's jobs are in each state, by RQ's own registries, at one instant."""
    target = DelayedQueue(queue, connection=connection())
    registries = {
        "scheduled": target.scheduled_job_registry,
        "running": target.started_job_registry,
        "finished": target.finished_job_registry,
        "failed": target.failed_job_registry,
    }
    # Not the registries' own counts, which clean up as they read.
    together = connection().pipeline().llen(target.key)
    for registry in registries.values():
        together.zcard(registry.key)
    return dict(zip(["waiting", *registries], together.execute(), strict=True))
