"""Work that is unlike a backlog of tiny jobs on one queue, and the start of each command."""

import os
import subprocess
import sys
import time
from functools import partial

from speed.bench import in_turns
from speed.processes import EACH, STOCK_WITH_JOBS
from speed.systems import OURS
from support.proxy import Proxy

QUEUES = 20


def shapes(bench):
    def with_log(measure):
        bench.redis.config_set("appendonly", "yes", "appendfsync", "always")
        try:
            return measure()
        finally:
            bench.redis.config_set("appendonly", "no")

    def over_network(measure):
        with Proxy(bench.server.port, on_request=_delay, on_reply=_delay) as proxy:
            bench.worker_url = proxy.url
            try:
                return measure()
            finally:
                bench.worker_url = bench.server.url

    def at_once(measure):
        return measure()

    names = " ".join(f"queue-{number}" for number in range(QUEUES))
    cases = {  # what is added to the kind of job, the worker's queues, and what surrounds the run
        "No arguments": ("", "", at_once),
        "A 1 kB argument": ("+bytes:1000", "", at_once),
        "A 100 kB argument": ("+bytes:100000", "", at_once),
        f"{QUEUES} queues": (f"+queues:{QUEUES}", names, at_once),
        "10 keys": ("+keys:10", "", at_once),
        "1 ms each way": ("", "", over_network),
        "The append-only file, synced at each write": ("", "", with_log),
    }
    workers = {  # its system, kind of job, number of jobs, concurrency and flags
        "Coroutines at concurrency 200": (OURS, "noop_async", 12_000, 200, ""),
        "A process for each job": (OURS, "noop", 400, 1, EACH),
        "`rq worker`": (STOCK_WITH_JOBS, "noop", 80, 1, ""),
    }

    def measure(case, worker):
        (extra, queues, around), (system, kind, count, concurrency, flags) = cases[case], workers[worker]
        if "keys" in extra and system is not OURS:
            return 0
        count = min(count, 2000) if "100000" in extra else count
        run = partial(bench.throughput, concurrency=concurrency, flags=f"{queues} {flags}")
        return around(partial(run, system, kind + extra, count))

    figures = in_turns(
        {(case, worker): partial(measure, case, worker) for case in cases for worker in workers}
    )
    yield ["Jobs/s", *workers]
    for case in cases:
        yield [case, *(figures[case, worker] if figures[case, worker].median else "" for worker in workers)]


def _delay(data):
    time.sleep(0.001)


def starts(bench):
    def milliseconds(module, *arguments):
        began = time.perf_counter()
        environment = os.environ | {"RQ_REDIS_URL": bench.server.url, "PYTHONPATH": OURS.import_path}
        subprocess.run(
            [sys.executable, "-m", module, *arguments], env=environment, check=True, capture_output=True
        )
        return 1000 * (time.perf_counter() - began)

    bench.reset()
    ours = ("--version", "info", "jobs", "errors", "schedules", "enqueue time.time", "worker idle --burst")
    commands = [f"rq_delayed {each}" for each in ours] + ["rq.cli info", "rq.cli worker idle --burst"]
    figures = in_turns({command: partial(milliseconds, *command.split()) for command in commands})
    yield ["From start to exit", "Milliseconds"]
    for command, figure in figures.items():
        yield [f"`{command.replace('rq_delayed', 'rq-delayed').replace('rq.cli', 'rq')}`", figure]
