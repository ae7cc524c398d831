"""Batches, many parents, and progress."""

import os
import statistics
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

from rq_delayed import DelayedQueue
from speed.apps import work
from speed.bench import REPEATS, Figure, in_turns
from speed.bounds.slow_log import SlowLog
from speed.growth import copy_jobs
from speed.systems import BULLMQ, OURS, PEERS
from support.waiting import wait_for

MEMBERS, FLOW = int(os.environ.get("MEMBERS", 1_000_000)), int(os.environ.get("FLOW", 100_000))
PARENTS, REPORTS = 10_000, 1_000_000
[CELERY] = (each for each in PEERS if each.name == "Celery")

# As `copy_jobs`, this takes the place of a producer that would take longer than the jobs.
JOIN = """
for number = ARGV[2], ARGV[3] do
  local hash = 'rq:job:copy-' .. number
  redis.call('HSET', hash, 'dq:v1:batch', redis.call('HGET', hash, 'created_at') .. ' ' .. ARGV[1])
  redis.call('SADD', 'rq:dq:v1:batch:' .. ARGV[1] .. ':pending', 'copy-' .. number)
end
"""


def _microseconds_to_count(batch):
    def once():
        started = time.perf_counter()
        batch.status()
        return 1e6 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(300))


def _filled(bench, size):
    queue = DelayedQueue(connection=bench.redis)
    with queue.batch(on_complete=queue.prepare_data(work.noop)) as batch:
        copy_jobs(bench, 0, size)
        for first in range(0, size, 10_000):
            bench.redis.eval(JOIN, 0, batch.id, first, min(first + 10_000, size) - 1)
    return batch


def _rate(bench, others, *, as_batch):
    bench.reset()
    if as_batch:
        others["few"].append(_microseconds_to_count(_filled(bench, 100)))
        bench.reset()
        others["many"].append(_microseconds_to_count(_filled(bench, MEMBERS)))
    else:
        copy_jobs(bench, 0, MEMBERS)
    with closing(SlowLog(bench.redis)) as slow_log, bench.worker(OURS, 200):
        slow_log.take()
        bench.wait_until_done(MEMBERS + as_batch, 600)
        others[as_batch].append(max(slow_log.take())[0])
    times = [moment for moment, _ in bench.stamps()]
    return MEMBERS / (max(times) - min(times))


def batch_of_a_million(bench):
    others = {key: [] for key in (True, False, "few", "many")}
    rates = in_turns({each: partial(_rate, bench, others, as_batch=each) for each in (False, True)})
    longest, counts = (
        [Figure(tuple(others[key])) for key in keys] for keys in ((False, True), ("few", "many"))
    )
    yield [f"{MEMBERS:,} no-op jobs", "With no batch", "In one batch"]
    yield ["Jobs a second", rates[False], rates[True]]
    yield ["Longest call, ms", *longest]
    yield ["Reading its counts, µs", f"{counts[0]} for 100 members", counts[1]]


def _flow(bench, system):
    bench.reset()
    with bench.worker(system, 200):
        bench.enqueue(system, "noop_async", 1)
        bench.wait_until_done(1)
        bench.forget_stamps()
        bench.enqueue(system, "batch", FLOW)
        bench.wait_until_done(FLOW + 1, 1800)
    [(called_back, began)] = (stamp for stamp in bench.stamps() if stamp[1])
    return called_back - began


def batches_of_peers(bench):
    systems = (OURS, BULLMQ, replace(CELERY, env=(("WITH_RESULTS", "1"),)))
    chosen = [each for each in systems if each.name in os.environ.get("SYSTEMS", each.name).split(",")]
    yield [f"{FLOW:,} no-op jobs and a callback", "Seconds from the first enqueue to the callback"]
    yield from in_turns({each.name: partial(_flow, bench, each) for each in chosen}).items()


def many_parents(bench):
    longest = []

    def depend():
        bench.reset()
        queue = DelayedQueue(connection=bench.redis)
        copy_jobs(bench, 0, PARENTS, function=work.report_for_ever, timeout=600)
        with bench.worker(OURS, PARENTS // 10, "--processes 10"):
            wait_for(lambda: bench.redis.zcard("rq:wip:default") == PARENTS, 120, interval=0.2)
            with closing(SlowLog(bench.redis)) as slow_log:
                slow_log.take()
                started = time.perf_counter()
                queue.enqueue(work.noop, depends_on=[f"copy-{number}" for number in range(PARENTS)])
                seconds = time.perf_counter() - started
                longest.append(max(slow_log.take())[0])
        return seconds

    yield [f"Depending on {PARENTS:,} running jobs that report their progress", "Seconds", "Longest call, ms"]
    yield ["`DelayedQueue`", in_turns({"": depend})[""], Figure(tuple(longest))]


def reporting(bench):
    def seconds(system, concurrency):
        bench.reset()
        queue = DelayedQueue(connection=bench.redis)
        made = [queue.enqueue(work.report, REPORTS) for _ in range(REPEATS)]
        with bench.worker(system, concurrency):
            return Figure(tuple(queue.result(job, 60) for job in made))

    yield [f"{REPORTS:,} calls of `progress`", "Seconds"]
    yield ["In a process of its own", seconds(replace(OURS, env=()), 1)]
    yield ["In a lasting process", seconds(OURS, 1)]
