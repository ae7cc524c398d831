"""What the jobs do. Each ends by appending its time to a file, which costs every system the same."""

import asyncio
import builtins
import os
import struct
import sys
import time

STAMP = struct.Struct("dd")  # now, and when the job was due
URL = os.environ.get("RQ_REDIS_URL", "")
CONCURRENCY = int(os.environ.get("CONCURRENCY", 1))
SLEEP_SECONDS = 0.1

_stamps = os.open(os.environ.get("STAMPS", os.devnull), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
_leaked = []


def noop(due=0.0, ballast=None):
    os.write(_stamps, STAMP.pack(time.time(), due))


def sleep(due=0.0):
    time.sleep(SLEEP_SECONDS)
    noop(due)


def leak(due=0.0):
    _leaked.append(os.urandom(100_000))
    noop(due)


def fail(due=0.0, kind="ValueError"):
    noop(due)
    raise getattr(builtins, kind)("as planned")


async def noop_async(due=0.0, ballast=None):
    noop(due)


async def sleep_async(due=0.0):
    await asyncio.sleep(SLEEP_SECONDS)
    noop(due)


def report(calls):
    from rq_delayed import progress  # which the peers lack

    started = time.perf_counter()
    for done in range(calls):
        progress(done, total=calls, message="copying rows")
    return time.perf_counter() - started


async def report_for_ever():
    while True:
        report(1)
        await asyncio.sleep(1)


def callback(job, connection, result):
    pass


def order():
    """The kind of job to enqueue, and each job's due time, which is 0 for now."""
    kind, count, *timing = sys.argv[1:]
    first, span = map(float, timing or (0, 0))
    return kind, [first + span * number / int(count) for number in range(int(count))]
