"""What it costs to replace job processes."""

import re
import time
from dataclasses import replace
from functools import partial

from speed.apps import work
from speed.bench import in_turns
from speed.growth import copy_jobs
from speed.systems import FORKING, OURS

EACH = "--max-jobs-per-process 1"
LEAKING_JOBS = 100_000


def isolation(bench):
    slow_app = f"{EACH} --app {work.__file__.replace('work.py', 'slow_start.py')}"

    def seconds_for_slow_app(count):
        bench.reset()
        bench.enqueue(OURS, "noop", count)
        began = time.time()
        with bench.worker(OURS, 1, slow_app):
            bench.wait_until_done(count)
        return bench.stamps()[-1][0] - began

    # Both import the jobs' module before they fork, as RQ's manual advises.
    stock = replace(FORKING, worker=f"{FORKING.worker} --config speed.apps.work")
    figures = in_turns(
        {
            "stock": partial(bench.throughput, stock, "noop", 300),
            "ours": partial(
                bench.throughput, OURS, "noop", 1000, concurrency=1, flags=f"{EACH} --preload speed.apps.work"
            ),
            "first": partial(seconds_for_slow_app, 1),
            "all": partial(seconds_for_slow_app, 200),
        }
    )
    yield ["With a process for each job, at concurrency 1", "Result"]
    yield ["`rq worker`: no-op jobs/s", figures["stock"]]
    yield ["rq-delayed: no-op jobs/s", figures["ours"]]
    yield ["Ratio", f"{figures['ours'].median / figures['stock'].median:.1f}x"]
    yield ["An app that takes 5 s to import: seconds from the start to the end of 1 job", figures["first"]]
    yield ["The same, to the end of 200 jobs", figures["all"]]


def leaks(bench):
    bench.reset()
    copy_jobs(bench, 0, LEAKING_JOBS, function=work.leak)
    verbose = replace(OURS, worker=OURS.worker.replace(" --quiet", ""))
    began = time.time()
    with bench.worker(verbose, 50, "--max-memory 256Mi") as worker:
        bench.wait_until_done(LEAKING_JOBS, timeout=600)
        seconds = time.time() - began
        worker.stop()
        peaks = [int(size) for size in re.findall(r"reached (\d+)Mi", worker.log)]
    counts = bench.redis.hmget("rq:dq:v1:stats:default", "finished", "failed", "handedBack", "recovered")
    finished, *others = (int(count or 0) for count in counts)
    yield [
        "Jobs that each leak 100 kB",
        "Started",
        "Finished",
        "Failed or interrupted",
        "Processes replaced",
        "Largest, MiB",
        "Seconds",
    ]
    yield [
        "`--max-memory 256Mi --concurrency 50`",
        f"{bench.done():,}",
        f"{finished:,}",
        sum(others),
        len(peaks),
        max(peaks),
        f"{seconds:.0f}",
    ]
