"""Jobs for the tests of deploys. A pod's RELEASE says how this code is broken, if at all."""

import os
import signal
import time

from jobs import connection, record
from rq import get_current_job

import rq_delayed
from rq_delayed import DelayedQueue

RELEASE = os.environ.get("RELEASE", "")
HURRY, OUTAGE, RUNS, STEPS = "test:hurry", "test:outage", "test:runs", "test:steps"
EXPORTER, PLACED = "test:exporter", "test:placed"
LEAST_BACKLOG = 500

if RELEASE.startswith("unimportable"):
    raise ModuleNotFoundError("No module named 'stripe'", name="stripe")


def charge(number):
    """Until the test says to hurry, it is slow and keeps up the backlog, which so outlasts any deploy."""
    if RELEASE.startswith("raises"):
        raise KeyError(f"price of order {number}")
    if not connection().exists(HURRY):
        time.sleep(0.5)
        queue = DelayedQueue(connection=connection())
        if queue.count < LEAST_BACKLOG:
            queue.enqueue(charge, connection().incr(PLACED))
    if connection().exists(OUTAGE):
        raise ConnectionError("the database is down")
    connection().rpush(RUNS, f"{get_current_job().id} {RELEASE}")


def export():
    """Twenty steps a second, until it is told to hurry."""
    connection().set(EXPORTER, os.getpid())
    record("start")
    step = rq_delayed.last_checkpoint(default=0)
    while not connection().exists(HURRY):
        time.sleep(0.05)
        connection().rpush(STEPS, step)
        step += 1
        rq_delayed.checkpoint(step)


def place(count, *flags):
    """Starts afresh, with only these of HURRY and OUTAGE set."""
    queue = DelayedQueue(connection=connection())
    connection().delete(HURRY, OUTAGE, RUNS, queue.failed_job_registry.key)
    connection().set(PLACED, count)
    for flag in flags:
        connection().set(flag, 1)
    queue.enqueue_many([queue.prepare_data(charge, [number]) for number in range(count)])


def placed():
    return int(connection().get(PLACED))


def start_export():
    return DelayedQueue(connection=connection()).enqueue(export, job_timeout=3600).id


def kill_export():
    """In the pod that runs it."""
    os.kill(int(connection().get(EXPORTER)), signal.SIGKILL)


def hurry():
    connection().set(HURRY, 1)


def runs():
    """The job and the release of each charge that went through."""
    return [run.decode().split(" ") for run in connection().lrange(RUNS, 0, -1)]


def steps():
    return [int(step) for step in connection().lrange(STEPS, 0, -1)]
