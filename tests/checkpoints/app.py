"""Long jobs. They write each step to the journal."""

import asyncio
import ctypes
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from itertools import count

from rq import Queue, get_current_job

from rq_delayed import checkpoint, draining, last_checkpoint
from support import jobs
from support.journal import Journal

STEP_SECONDS = 0.01


def _steps(name):
    with jobs.recorded(name) as journal:
        for step in count(last_checkpoint(default=0)):
            if journal.is_open(name):
                return
            yield
            journal.write("step", name, step=step)
            checkpoint(step + 1)


def export(name):
    for _ in _steps(name):
        time.sleep(STEP_SECONDS)


async def export_async(name):
    for _ in _steps(name):
        await asyncio.sleep(STEP_SECONDS)


def export_with_subprocess(name):
    child = subprocess.Popen(["sleep", "600"])
    Journal().write("child", name, child=child.pid)
    export(name)


def swallow(name):
    with suppress(BaseException):
        export(name)


def stuck(name, value="halfway"):
    """Makes one checkpoint, and saves another as it is interrupted."""
    Journal().write("resumed", name, value=last_checkpoint())
    checkpoint(value)
    try:
        jobs.gated(name)
    finally:
        checkpoint(f"{value}, and a bit")


def checkpoint_between_gates(name):
    Journal().write("resumed", name, value=last_checkpoint())
    checkpoint("early")
    jobs.gated(name)
    checkpoint("late")
    jobs.gated(f"{name} again")


def book_successor_then_export(name):
    job = get_current_job()
    checkpoint(0)
    jobs.gated("booking")
    Queue(connection=job.connection).enqueue_in(timedelta(hours=1), jobs.note, "next", job_id=job.id)
    export(name)


def crash_after_slow_steps():
    for step in range(last_checkpoint(0), 2):
        time.sleep(0.6)
        Journal().write("step", "slow", step=step)
        checkpoint(step + 1)
        ctypes.string_at(0)


def watch_for_drain(name):
    with jobs.recorded(name):
        before = draining()
        Journal().write("watching", name)
        while not draining():
            time.sleep(0.01)
        return before


def tight_loop(total):
    for step in range(total):
        checkpoint(step)
    return last_checkpoint()


def checkpoint_from_elsewhere():
    checkpoint("mine")
    with ThreadPoolExecutor() as pool:
        pool.submit(checkpoint, "a thread's").result()
    if not (child := os.fork()):
        checkpoint("a fork's")
        os._exit(0)
    os.waitpid(child, 0)
    inner = Queue(connection=get_current_job().connection, is_async=False).enqueue(rows, 2)
    return last_checkpoint(), inner.return_value()


def rows(total, fail_at=None):
    """Returns the rows of this run."""
    first = last_checkpoint(default=0)
    for row in range(first, total):
        checkpoint(row + 1)
        if row == fail_at:
            raise ValueError(row)
    return list(range(first, total))


async def rows_async(total, fail_at=None):
    return rows(total, fail_at)


def carry(value):
    if last_checkpoint("nothing") == "nothing":
        checkpoint(value)
    return last_checkpoint("nothing")


def never_resume():
    checkpoint("begun")
    checkpoint("halfway")
