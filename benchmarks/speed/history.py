"""Today's code beside our last release."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from speed.bench import in_turns
from speed.comparison import REAL_JOBS
from speed.flow import keyed_measures
from speed.systems import HERE, OURS
from support.releases import LAST, python_of


def releases(bench):
    measures = {
        "No-op coroutines/s at concurrency 200": partial(bench.throughput, kind="noop_async", count=16_000),
        "No-op functions/s at concurrency 50": partial(
            bench.throughput, kind="noop", count=10_000, concurrency=50
        ),
        "No-op functions/s at concurrency 1": partial(
            bench.throughput, kind="noop", count=2500, concurrency=1
        ),
        "p99 lateness, ms": bench.lateness,
        "The same at concurrency 10, with the append-only file": partial(_lateness_with_log, bench),
    }
    yield from _beside_last_release(measures)


def release_features(bench):
    """The cases of `real_jobs` and `keyed`. The one with no rules is that of `peers`."""
    pins = HERE.parents[1] / "constraints.txt"
    pip = [sys.executable, "-m", "pip", "--python", python_of(LAST.commit)]
    subprocess.run([*pip, "install", "-qq", "--constraint", pins, "sentry-sdk"], check=True)
    measures = {
        name: partial(bench.throughput, kind=kind, count=4000, concurrency=50, flags=flags)
        for name, (kind, flags) in REAL_JOBS.items()
    }
    yield from _beside_last_release(measures | keyed_measures(bench))


def _beside_last_release(measures):
    """With BASELINE, the path of another checkout, that takes the release's place."""
    earlier = replace(OURS, name=LAST.commit, release=LAST.commit)
    if baseline := os.environ.get("BASELINE"):
        earlier = replace(OURS, name="the baseline", checkout=Path(baseline).resolve())
    figures = in_turns(
        {
            (name, system.name): partial(measure, system)
            for name, measure in measures.items()
            for system in (OURS, earlier)
        }
    )
    yield ["In a lasting process", "Today", earlier.name, f"Today over {earlier.name}"]
    for name in measures:
        today, then = figures[name, OURS.name], figures[name, earlier.name]
        yield [name, today, then, f"{today.median / then.median:.2f}x"]


def _lateness_with_log(bench, system):
    bench.redis.config_set("appendonly", "yes")
    try:
        return bench.lateness(system, concurrency=10)
    finally:
        bench.redis.config_set("appendonly", "no")
