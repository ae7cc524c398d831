"""`make chaos`. The seed fixes the jobs and each target's faults, but not how they interleave."""

import io
import shutil
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import click

from chaos.stage import Stage
from support.releases import LAST

JOBS_PER_SECOND, JOBS_PER_FAULT = 420, 450


@click.command()
@click.option("--seed", type=int, default=1)
@click.option("--jobs", type=click.IntRange(1), default=100_000)
@click.option("--mixed", is_flag=True, help="Half of the workers and timers run the last release.")
def main(seed, jobs, mixed):
    folder, started = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    print(f"Seed {seed}, {jobs:,} jobs. If the run fails, its logs and data stay in {folder}", flush=True)
    stage = Stage(folder, seed, release=LAST if mixed else None)
    try:
        stage.storm(jobs=jobs, faults=jobs / JOBS_PER_FAULT, seconds=jobs / JOBS_PER_SECOND)
        print(f"The last job and fault are dealt after {time.monotonic() - started:.0f} s", flush=True)
        report = stage.verdict()
    finally:
        with redirect_stdout(io.StringIO()):  # the end of every log
            stage.close()
    print(report)
    print(f"{'FAILED' if report.problems else 'Passed'} in {time.monotonic() - started:.0f} s")
    if report.problems:
        sys.exit(1)
    shutil.rmtree(folder)


main()
