"""Prints the tables of docs/reference/benchmarks.md. Name some of them to run only those."""

import os
import platform
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from speed import (
    batches,
    bounds,
    comparison,
    faults,
    flow,
    growth,
    health,
    history,
    processes,
    producing,
    schedules,
    shapes,
    syncing,
    triage,
)
from speed.bench import REPEATS, Bench

TABLES = {
    table.__name__: table
    for table in (
        comparison.peers,
        comparison.lateness_steps,
        comparison.features,
        comparison.real_jobs,
        producing.producers,
        processes.isolation,
        processes.default_delays,
        processes.leaks,
        shapes.shapes,
        shapes.starts,
        syncing.syncing,
        history.releases,
        history.release_features,
        flow.rates,
        flow.resuming,
        flow.keyed,
        flow.backlogs,
        triage.million_failed,
        health.many_queues,
        faults.recovery,
        faults.schedule,
        schedules.schedules_at_rest,
        schedules.schedules_due,
        schedules.schedules_of_peers,
        batches.batch_of_a_million,
        batches.batches_of_peers,
        batches.many_parents,
        batches.reporting,
        growth.burst,
        growth.idle,
        growth.million_waiting,
        growth.million_run,
        growth.idle_processes,
        growth.network,
        growth.redis_cost,
        bounds.bounds,
    )
}

if unknown := set(sys.argv[1:]) - set(TABLES):
    sys.exit(f"There is no table {unknown.pop()}. The tables are {', '.join(TABLES)}.")

with TemporaryDirectory() as folder, closing(Bench(Path(folder))) as bench:
    redis = bench.redis.info()["redis_version"]
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, Redis {redis}.")
    print(f"Medians of {REPEATS}, with the lowest and the highest.")
    for name in sys.argv[1:] or TABLES:
        print(f"\n{name} (load average {os.getloadavg()[0]:.1f} at the start)\n")
        for number, row in enumerate(TABLES[name](bench)):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if number == 0:
                print("|" + " --- |" * len(row))
