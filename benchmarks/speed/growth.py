"""rq-delayed alone: at rest, and as the work grows. Reads /proc, so it needs Linux."""

import re
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from rq import Queue

from rq_delayed import DelayedQueue
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.session import Session
from speed.apps import work
from speed.bench import REPEATS, Figure, in_turns
from speed.systems import OURS, SIMPLE
from support.proxy import Proxy
from support.releases import LAST
from support.waiting import wait_for

WORKER = replace(OURS, worker=OURS.worker.replace(" --with-timer", ""))
TIMER = replace(OURS, worker="-m rq_delayed timer default --quiet")
IDLE_SECONDS = 10

# Producing a million jobs in Python would take longer than running them.
COPY = """
for number = ARGV[1], ARGV[2] do
  redis.call('COPY', 'template', 'rq:job:copy-' .. number)
  if ARGV[3] then redis.call('ZADD', 'rq:scheduled:default', ARGV[3] + number * ARGV[4], 'copy-' .. number)
  else redis.call('RPUSH', 'rq:queue:default', 'copy-' .. number) end
end
"""


def copy_jobs(bench, first, count, *timing, function=work.noop_async, **options):
    job = DelayedQueue(connection=bench.redis).create_job(function, **options)
    bench.redis.hset("template", mapping=job.to_dict())
    for start in range(first, first + count, 10_000):
        bench.redis.eval(COPY, 0, start, min(start + 10_000, first + count) - 1, *timing)


def cpu_seconds(process):
    files = (file for pid in process.family() for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def _mebibytes(process):
    reports = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in process.family())
    return sum(int(re.search(r"^Pss: +(\d+)", report, re.MULTILINE)[1]) for report in reports) / 1024


def _headline(bench):
    return {
        "No-op jobs/s": partial(bench.throughput, OURS, "noop_async", 24_000),
        "No-op jobs/s at concurrency 1": partial(bench.throughput, OURS, "noop", 1500, concurrency=1),
        "100 ms jobs/s": partial(bench.throughput, OURS, "sleep_async", 6000),
        "p99 lateness, ms": partial(bench.lateness, OURS),
    }


def idle(bench):
    yield ["Idle", "% of a core", "MiB (PSS)"]
    for name, system in (
        ("A worker with default settings", replace(WORKER, env=())),
        ("A worker with a lasting process", WORKER),
        (f"A worker of {LAST.commit}", replace(WORKER, release=LAST.commit)),
        (
            f"A worker of {LAST.commit}, with a process for each job",
            replace(WORKER, release=LAST.commit, worker=f"{WORKER.worker} --max-jobs-per-process 1"),
        ),
        ("A timer", TIMER),
    ):
        bench.reset()
        with bench.worker(system, 1) as process:
            wait_for(lambda: bench.redis.exists("rq:dq:v1:state"))
            shares = []
            for _ in range(REPEATS + 1):
                before = cpu_seconds(process)
                time.sleep(IDLE_SECONDS / REPEATS)
                shares.append(100 * (cpu_seconds(process) - before) * REPEATS / IDLE_SECONDS)
            yield [name, Figure(tuple(shares[1:])), f"{_mebibytes(process):.0f}"]


def burst(bench):
    longest = []

    def promote():
        bench.reset()
        due = int(time.time()) + 2.5
        copy_jobs(bench, 0, 50_000, due, 0)
        with bench.worker(TIMER, 1):
            bench.redis.config_set("slowlog-log-slower-than", 1000, "slowlog-max-len", 10_000)
            bench.redis.slowlog_reset()
            assert time.time() < due
            wait_for(lambda: bench.redis.llen("rq:queue:default") == 50_000, interval=0.005)
            seconds = time.time() - due
        longest.append(max(entry["duration"] for entry in bench.redis.slowlog_get(10_000)) / 1000)
        return seconds

    yield ["50,000 jobs due at once", "Seconds until all are queued", "Longest script, ms"]
    yield ["One timer", in_turns({"": promote})[""], Figure(tuple(longest))]


def million_waiting(bench):
    horizons = list(range(2, 61, 2))

    def load_milliseconds():
        started = time.perf_counter()
        for _ in range(200):
            read_load(Session(bench.redis, Trouble()), ["default"], horizons=horizons)
        return (time.perf_counter() - started) * 1000 / 200

    measures = _headline(bench)
    measures = {name: measures[name] for name in ("No-op jobs/s", "p99 lateness, ms")}
    measures["Reading the load, ms"] = load_milliseconds
    yield ["Scheduled for tomorrow", *measures]
    for count in (1000, 1_000_000):
        bench.reset()
        copy_jobs(bench, 0, count, (datetime.now(UTC) + timedelta(days=1)).timestamp(), 0.01)
        bench.keep_data = True
        yield [f"{count:,} jobs", *in_turns(measures).values()]
        bench.keep_data = False


def million_run(bench):
    bench.reset()
    step, sizes = 100_000, {}
    with bench.worker(OURS, 200) as process:
        for done in range(step, 10 * step + 1, step):
            copy_jobs(bench, done - step, step, result_ttl=10)
            bench.wait_until_done(done)
            sizes[f"{done:,}"] = f"{_mebibytes(process):.1f}"
    shown = list(sizes)[::3]
    yield ["After this many jobs", *shown]
    yield ["The worker's MiB (PSS)", *(sizes[done] for done in shown)]


def redis_cost(bench):
    cases = {
        "Concurrency 200": (OURS, 200, 24_000),
        "Concurrency 1": (OURS, 1, 4000),
        "RQ's SimpleWorker": (SIMPLE, 1, 1000),
    }
    commands = {}

    def microseconds(name):
        system, concurrency, count = cases[name]
        bench.reset()
        copy_jobs(
            bench,
            0,
            count,
            int(time.time()) - 2,
            0,
            function=work.noop if concurrency == 1 else work.noop_async,
        )
        before = bench.redis.info()
        with bench.worker(system, concurrency):
            bench.wait_until_done(count)
        after = bench.redis.info()
        commands[name] = (after["total_commands_processed"] - before["total_commands_processed"]) / count
        return 1e6 * sum(after[field] - before[field] for field in ("used_cpu_sys", "used_cpu_user")) / count

    figures = in_turns({name: partial(microseconds, name) for name in cases})
    stock = figures["RQ's SimpleWorker"].median
    yield [
        "In Redis, for each job",
        "Commands",
        "CPU, µs",
        "Of SimpleWorker's",
        "Jobs/s on one core of Redis",
    ]
    for name, cpu in figures.items():
        ceiling = round(1e6 / cpu.median, -2)
        yield [name, f"{commands[name]:.1f}", cpu, f"{cpu.median / stock:.2f}", f"{ceiling:,.0f}"]


def idle_processes(bench):
    queue, jobs = Queue(connection=bench.redis), 200

    def commands_while(send):
        before = bench.redis.info("stats")["total_commands_processed"]
        started = time.monotonic()
        for number in range(jobs):
            send()
            time.sleep(max(0, started + (number + 1) / 100 - time.monotonic()))
        return bench.redis.info("stats")["total_commands_processed"] - before

    yield [
        "Idle job processes",
        "Commands for each job, the producer's included",
        "Commands a second at rest",
    ]
    for processes in (1, 50):
        bench.reset()
        with bench.worker(WORKER, 1, f"--processes {processes}"):
            wait_for(lambda wanted=processes: bench.redis.zcard("rq:dq:v1:leases") == wanted)
            runs = [
                (commands_while(lambda: queue.enqueue(work.noop)), commands_while(lambda: None))
                for _ in range(REPEATS)
            ]
        each = Figure(tuple((busy - rest) / jobs for busy, rest in runs))
        yield [processes, each, Figure(tuple(rest * 100 / jobs for _, rest in runs))]


def network(bench):
    def delay(data):
        time.sleep(0.001)

    with Proxy(bench.server.port, on_request=delay, on_reply=delay) as proxy:
        bench.worker_url = proxy.url
        figures = in_turns(_headline(bench))
        bench.worker_url = bench.server.url
    yield ["", *figures]
    yield ["1 ms added each way", *figures.values()]
