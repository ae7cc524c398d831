"""Members, callbacks, and jobs that report and log."""

import asyncio
import logging
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from redis import Redis
from rq import get_current_job

from rq_delayed import DelayedQueue, Snooze, current_batch, progress
from support.journal import Journal

log = logging.getLogger("batches.app")
log.setLevel(logging.INFO)


def member(*ways):
    """Each run takes the next way, and then it finishes."""
    job = get_current_job()
    run = job.connection.hincrby("test:runs", job.id) - 1
    way = ways[run] if run < len(ways) else "finish"
    if way == "fail":
        raise ValueError("as planned")
    if way == "snooze":
        raise Snooze(600)
    if way == "rebook":
        DelayedQueue("later", job.connection).enqueue(member, job_id=job.id)


def split(depth):
    for _ in range(2 if depth else 0):
        current_batch().enqueue(split, depth - 1)


def summary(name="complete"):
    batch = current_batch()
    return name, batch.state, vars(batch.counts)


def add_from_a_callback():
    current_batch().enqueue(member)


def add_from_a_thread():
    with ThreadPoolExecutor() as threads:
        threads.submit(current_batch().enqueue, member).result()


def produce_until_killed():
    queue = DelayedQueue(connection=Redis.from_url(os.environ["RQ_REDIS_URL"]))
    with queue.batch(on_complete=queue.prepare_data(summary), keep=60) as batch:
        batch.enqueue(member)
        Journal().write("open", batch.id)
        time.sleep(600)


def _wait(gate):
    while not Journal().is_open(gate):
        time.sleep(0.01)


def report(name):
    progress(1, total=3, message=f"<b>{name}</b> password=hunter2")
    _wait("second")
    with ThreadPoolExecutor() as threads:
        threads.submit(progress, 2).result()
    _wait("last")
    progress(3)


async def report_async(name):
    progress(1, total=3, message=f"<b>{name}</b> password=hunter2")
    await asyncio.to_thread(_wait, "second")
    progress(2)
    await asyncio.to_thread(_wait, "last")
    progress(3)


def report_in_a_loop():
    Journal().write("start", "loop")
    done = 0
    while not Journal().is_open("loop"):
        progress(done := done + 1)
    return done


def log_and_fail(name, others=0, fails=True):
    log.debug("%s below the level", name)
    log.info("%s first, token=hunter2", name)
    Journal().write("start", name)
    Journal().wait("start", count=others + 1)
    with ThreadPoolExecutor() as threads:
        threads.submit(log.warning, "%s from a thread", name).result()
    try:
        {}[name]
    except KeyError:
        log.exception("%s last", name)
    if fails:
        raise ValueError(name)


async def log_and_fail_async(name, others=0):
    log.info("%s first, token=hunter2", name)
    Journal().write("start", name)
    await asyncio.to_thread(Journal().wait, "start", count=others + 1)
    await asyncio.to_thread(log.warning, "%s from a thread", name)
    log.error("%s last", name)
    raise ValueError(name)


def log_a_flood():
    for number in range(5000):
        log.info("line %d é \x1b[31m", number)
    log.info("%s", "x" * 100_000)
    log.info("%d", "no number")
    raise ValueError


def log_and_hang():
    log.info("before the timeout")
    time.sleep(600)


def log_on_a_bare_thread():
    """Which could go on to work for other jobs."""
    thread = threading.Thread(target=log.warning, args=["from a thread"])
    thread.start()
    thread.join()
    raise ValueError


class Redacting(logging.Formatter):
    def format(self, record):
        return super().format(record).replace("4111", "####")


def log_through_a_redacting_handler():
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    handler.setFormatter(Redacting())
    handler.addFilter(lambda record: "private" not in record.msg)
    log.addHandler(handler)
    log.info("card 4111, below the handler's level")
    log.warning("private 4111")
    log.warning("card 4111")
    raise ValueError
