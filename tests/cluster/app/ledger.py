"""Numbered jobs that count their own runs, for the tests that carry Redis's data elsewhere."""

import json
import sys
import time
from datetime import timedelta
from pathlib import Path

from jobs import connection
from rq import get_current_job

from rq_delayed import DelayedQueue

RUNS = "test:runs"
STOP = Path("/dev/shm/stop")


def run(number):
    get_current_job().connection.hincrby(RUNS, number)


def place(numbers, delay):
    queue = DelayedQueue(connection=connection())
    for number in numbers:
        queue.enqueue_in(timedelta(seconds=delay), "ledger.run", number, result_ttl=0)


def produce(first):
    """Until STOP exists. Every other job is for tomorrow. Returns the number after the last acknowledged."""
    number = first
    while not STOP.exists():
        place([number], 86400 * (number % 2))
        number += 1
        time.sleep(0.02)
    return number


def hurry():
    """Makes every scheduled job due."""
    key = DelayedQueue(connection=connection()).scheduled_job_registry.key
    connection().zunionstore(key, {key: 0})


def runs():
    """How many jobs have run, and how many runs that took."""
    counts = connection().hvals(RUNS)
    return [len(counts), sum(map(int, counts))]


def schedules():
    """The stored state of each schedule."""
    [key] = connection().keys("rq:dq:v1:schedules:*")
    return {name.decode(): json.loads(state) for name, state in connection().hgetall(key).items()}


if __name__ == "__main__":
    print(json.dumps(eval(sys.argv[1])))
