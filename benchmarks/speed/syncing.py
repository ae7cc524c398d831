"""What it costs that Redis syncs each write to its disk, as the managed one does."""

import os
import subprocess
import time
from contextlib import ExitStack, closing
from functools import partial
from unittest import mock

from rq_delayed import DelayedQueue
from speed.apps import work
from speed.bench import Bench, in_turns
from speed.processes import EACH
from speed.systems import OURS

# Stands in for a network volume.
SLOW_SYNC = """
#include <sys/syscall.h>
#include <unistd.h>
int fdatasync(int file) { usleep(5000); return syscall(SYS_fdatasync, file); }
"""


def syncing(bench):
    library = bench.folder / "slow_sync.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, "-xc", "-"], input=SLOW_SYNC, text=True, check=True
    )
    disks = {
        "Each second": ("everysec", {}),
        "Each write": ("always", {}),
        "Each write, 5 ms slower": ("always", {"LD_PRELOAD": str(library)}),
    }
    measures = {
        "One producer, a job at a time": _enqueue_rate,
        "A process for each job": lambda on: on.throughput(OURS, "noop", 300, concurrency=1, flags=EACH),
        "Coroutines at concurrency 200": lambda on: on.throughput(OURS, "noop_async", 12_000),
    }
    with ExitStack() as stack:
        benches = {}
        for disk, (policy, environment) in disks.items():
            with mock.patch.dict(os.environ, environment):
                benches[disk] = stack.enter_context(closing(Bench(bench.folder)))
            benches[disk].redis.config_set("appendonly", "yes", "appendfsync", policy)
        figures = in_turns(
            {(name, disk): partial(measures[name], benches[disk]) for name in measures for disk in disks}
        )
    yield ["No-op jobs/s, if Redis syncs", *disks]
    yield from ([name, *(figures[name, disk] for disk in disks)] for name in measures)


def _enqueue_rate(bench, count=300):
    bench.reset()
    queue, began = DelayedQueue(connection=bench.redis), time.perf_counter()
    for _ in range(count):
        queue.enqueue(work.noop)
    return count / (time.perf_counter() - began)
