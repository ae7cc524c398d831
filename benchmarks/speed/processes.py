"""What it costs to replace job processes."""

import re
import time
from dataclasses import replace
from functools import partial

from speed.apps import work
from speed.bench import in_turns
from speed.growth import copy_jobs
from speed.systems import FORKING, OURS

# Both import the jobs' module before they fork, as RQ's manual advises.
EACH = "--max-jobs-per-process 1 --preload speed.apps.work"
STOCK_WITH_JOBS = replace(FORKING, worker=f"{FORKING.worker} --config speed.apps.work")
DJANGO = "--config speed.apps.django_on"
LEAKING_JOBS = 100_000


def isolation(bench):
    ours = partial(bench.throughput, OURS, "noop", concurrency=1)
    figures = in_turns(
        {
            ("No-op jobs/s", "stock"): partial(bench.throughput, STOCK_WITH_JOBS, "noop", 200),
            ("No-op jobs/s", "ours"): partial(ours, 1000, flags=EACH),
            ("The same in Django, with Sentry on", "stock"): partial(
                bench.throughput, FORKING, "noop", 100, flags=DJANGO
            ),
            ("The same in Django, with Sentry on", "ours"): partial(ours, 400, flags=f"{EACH} {DJANGO}"),
        }
    )
    yield ["With a process for each job", "rq-delayed", "`rq worker`", "Ratio"]
    for name in dict.fromkeys(name for name, _ in figures):
        ours, stock = figures[name, "ours"], figures[name, "stock"]
        yield [name, ours, stock, f"{ours.median / stock.median:.1f}x"]


def default_delays(bench):
    slow_app = f"{EACH} --app {work.__file__.replace('work.py', 'slow_start.py')}"

    def seconds_for_slow_app(count):
        bench.reset()
        bench.enqueue(OURS, "noop", count)
        began = time.time()
        with bench.worker(OURS, 1, slow_app):
            bench.wait_until_done(count)
        return bench.stamps()[-1][0] - began

    figures = in_turns(
        {
            "p99 lateness at 50 jobs a second, ms": partial(
                bench.lateness, OURS, 1, kind="noop", jobs=500, flags=EACH
            ),
            "An app that takes 5 s to import: seconds from the start to the end of 200 jobs": partial(
                seconds_for_slow_app, 200
            ),
        }
    )
    yield ["With a process for each job", "Result"]
    yield from figures.items()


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
