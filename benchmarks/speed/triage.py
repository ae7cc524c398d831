"""The console and the commands, over a million failed jobs."""

import json
import os
import statistics
import subprocess
import sys
import time

from console.visiting import Console
from rq_delayed import DelayedQueue
from speed.apps import work
from speed.systems import OURS
from support.processes import Process
from support.servers import free_port
from support.waiting import wait_for

FAILED, RARE = 1_000_000, 20_000
KINDS = ("KeyError", "ValueError", "TimeoutError", "ConnectionError", "ZeroDivisionError")
_COPY = """
for n = tonumber(ARGV[1]), ARGV[1] + 999 do
  local model = n % 50 == 0 and ARGV[6] or ARGV[2 + n % 4]
  local id = string.format('%036d', n)
  redis.call('COPY', 'rq:job:' .. model, 'rq:job:' .. id)
  redis.call('COPY', 'rq:results:' .. model, 'rq:results:' .. id)
  redis.call('ZADD', 'rq:failed:default', redis.call('ZSCORE', 'rq:failed:default', model) + n / 100, id)
end"""


def million_failed(bench):
    redis, env = bench.redis, {"RQ_REDIS_URL": bench.server.url}

    def command(*args):
        line = [sys.executable, "-m", "rq_delayed", *args]
        return subprocess.run(line, env=os.environ | env, capture_output=True, check=True).stdout

    def longest_hold():
        longest = max((entry["duration"] for entry in redis.slowlog_get(128)), default=0) / 1000
        redis.slowlog_reset()
        return f"{longest:.1f} ms" if longest else "under 2 ms"

    def row(name, action, times=5):
        spans = []
        for _ in range(times):
            began = time.perf_counter()
            action()
            spans.append(1000 * (time.perf_counter() - began))
        return [name, f"{statistics.median(spans):,.0f} ms", f"{max(spans):,.0f} ms", longest_hold()]

    _fill(bench)
    redis.config_set("slowlog-log-slower-than", 2000)
    redis.slowlog_reset()
    yield [f"With {FAILED:,} failed jobs", "Median", "Longest", "Redis's longest command"]
    with bench.worker(OURS, 50, "--log-level CRITICAL"):
        indexed = lambda: redis.hlen("rq:dq:v1:failures:default") == FAILED  # noqa: E731
        yield row(
            "A timer indexes them, as if stock RQ had failed them",
            lambda: wait_for(indexed, 1800, interval=1),
            1,
        )
        largest, *_, rare = (group["id"] for group in json.loads(command("errors", "--json"))["groups"])
        port = free_port()
        server = Process(
            [sys.executable, "-m", "rq_delayed", "console", "--port", port],
            bench.folder / "log",
            env,
            port=port,
        )
        try:
            console = Console(server)
            console.sign_in()
            for name, path in _pages(largest).items():
                assert console.request("GET", path).status == 200
                yield row(name, lambda path=path: console.request("GET", path))
        finally:
            server.kill()
        yield row("`errors --help`, which is Python's start", lambda: command("errors", "--help"))
        yield row("`errors`", lambda: command("errors"))
        yield row(
            f"`requeue` of a kind of {RARE:,}, which fail again at once",
            lambda: command("requeue", "--group", rare, "--yes"),
            1,
        )
        wait_for(lambda: redis.zcard("rq:failed:default") == FAILED and bench.done() >= RARE, 120)
        assert bench.done() == RARE, "other jobs have run too"
    redis.config_set("slowlog-log-slower-than", 10_000)


def _pages(group):
    return {
        "Overview": "/",
        "A queue": "/queue?queue=default",
        "Errors": "/errors",
        "A group": f"/errors/{group}",
        "A job": f"/job?id={1:036}",
        "Failed jobs, from the 900,000th": "/jobs?state=failed&start=900000",
        "A search for the rarest error": f"/jobs?error={KINDS[-1]}",
        "A search that finds nothing, and stops early": "/jobs?q=nowhere",
        "Workers": "/workers",
        "Schedules": "/schedules",
        "Limits": "/limits",
    }


def _fill(bench):
    """With copies of five jobs that have really failed. One in 50 is of the last kind."""
    bench.reset()
    queue = DelayedQueue(connection=bench.redis)
    models = [queue.enqueue(work.fail, kind=kind) for kind in KINDS]
    with bench.worker(OURS, 1):
        wait_for(lambda: queue.failed_job_registry.count == len(models))
    for first in range(0, FAILED, 1000):
        bench.redis.eval(_COPY, 0, first, *(job.id for job in models))
    for job in models:
        job.delete()
    bench.redis.delete(*bench.redis.keys("rq:dq:v1:failure*"))
    bench.forget_stamps()
