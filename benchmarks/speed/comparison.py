"""rq-delayed beside its peers."""

import os
import statistics
from dataclasses import replace
from functools import partial

from rq import Queue
from rq.job import Job

from speed.bench import Figure, in_turns
from speed.systems import OURS, PEERS, SIMPLE

SENTRY = "--config speed.apps.sentry_on"


def peers(bench):
    """With PEERS, such as "BullMQ,Celery", only those are measured."""
    chosen, redis_cpu = os.environ.get("PEERS"), {}
    systems = (OURS, *(each for each in PEERS if not chosen or each.name in chosen.split(",")))

    def each(measure):
        return in_turns({system.name: partial(measure, system) for system in systems})

    def sleepers(system):
        return 20 if system.producer == "with_rq" and system is not OURS else min(4 * system.rate, 8000)

    def noops(system):
        rate = bench.throughput(replace(system, **system.quick), "noop_async", 3 * system.rate)
        redis_cpu[system.name] = (*redis_cpu.get(system.name, ()), bench.redis_microseconds)
        return rate

    columns = {
        "No-op jobs/s": each(noops),
        "100 ms jobs/s": each(lambda system: bench.throughput(system, "sleep_async", sleepers(system))),
        "p99 lateness, ms": each(bench.lateness),
    }
    noop = columns["No-op jobs/s"]
    rate, *others = columns
    yield ["System", rate, "Redis's µs for each", *others, "Early", "rq-delayed's no-op rate over it"]
    for name in noop:
        ratio = noop[OURS.name].median / noop[name].median
        figures = noop[name], Figure(redis_cpu[name]), *(columns[title][name] for title in others)
        yield [name, *figures, bench.early[name], f"{ratio:.2f}x"]


def lateness_steps(bench):
    bench.lateness(OURS)
    ran = {due: moment for moment, due in bench.stamps()}
    finished = Queue(connection=bench.redis).finished_job_registry.get_job_ids()
    moments = [
        (job.args[0], job.enqueued_at.timestamp(), job.started_at.timestamp(), ran[job.args[0]])
        for job in Job.fetch_many(finished, bench.redis)
        if job.args
    ]
    yield ["Milliseconds from", "Median", "p99"]
    for step, name in enumerate(("Due to promoted", "Promoted to claimed", "Claimed to running")):
        cuts = statistics.quantiles((1000 * (each[step + 1] - each[step]) for each in moments), n=100)
        yield [name, f"{cuts[49]:.1f}", f"{cuts[98]:.1f}"]


def features(bench):
    cases = {
        "A plain function": ("noop", ""),
        "With a `Retry`": ("noop+retry", ""),
        "With a success callback": ("noop+callback", ""),
        "With Sentry on": ("noop", SENTRY),
    }
    yield from _beside_simple_worker(bench, cases, concurrency=1, jobs=3000)


REAL_JOBS = {
    "With Sentry on": ("noop", SENTRY),
    "With a success callback": ("noop+callback", ""),
    "That raise": ("fail", ""),
    "Parents with a child each": ("noop+child", ""),
}


def real_jobs(bench):
    yield from _beside_simple_worker(bench, REAL_JOBS, concurrency=50, jobs=4000)


def _beside_simple_worker(bench, cases, *, concurrency, jobs):
    """`cases` has each row's kind of job and worker's flags."""
    figures = in_turns(
        {
            (name, system.name): partial(
                bench.throughput, system, kind, count, concurrency=concurrency, flags=flags
            )
            for name, (kind, flags) in cases.items()
            for system, count in ((OURS, jobs), (SIMPLE, 600))
        }
    )
    yield [f"Jobs/s at concurrency {concurrency}", "rq-delayed", "SimpleWorker", "Ratio"]
    for name in cases:
        ours, theirs = figures[name, OURS.name], figures[name, SIMPLE.name]
        yield [name, ours, theirs, f"{ours.median / theirs.median:.1f}x"]
