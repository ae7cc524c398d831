"""The console's overview and its verdict, over 5,000 queues."""

import statistics
import sys
import time
from datetime import timedelta

from rq import Worker

from console.visiting import Console
from rq_delayed import DelayedQueue
from speed.apps import work
from support.processes import Process
from support.servers import free_port

QUEUES, TIMES = 5000, 15


def many_queues(bench):
    redis, names = bench.redis, [f"tenant-{number:04}" for number in range(QUEUES)]

    def fill(some):
        for name in some:
            queue = DelayedQueue(name, connection=redis)
            queue.enqueue(work.noop)
            queue.enqueue_in(timedelta(hours=1), work.noop)

    def serve():
        """Stock RQ's records of a worker and a scheduler, which take no jobs and no time."""
        Worker(names, connection=redis).register_birth()
        redis.mset({f"rq:scheduler-lock:{name}": 1 for name in names})

    def row(name, verdict):
        assert verdict in console.request("GET", "/").text
        redis.slowlog_reset()
        spans = []
        for _ in range(TIMES):
            began = time.perf_counter()
            console.request("GET", "/")
            spans.append(1000 * (time.perf_counter() - began))
        longest = max((entry["duration"] for entry in redis.slowlog_get(128)), default=0) / 1000
        return [name, f"{statistics.median(spans):,.0f} ms", f"{max(spans):,.0f} ms", f"{longest:.1f} ms"]

    bench.reset()
    redis.config_set("slowlog-log-slower-than", 100)
    port, env = free_port(), {"RQ_REDIS_URL": bench.server.url}
    command = [sys.executable, "-m", "rq_delayed", "console", "--port", port]
    server = Process(command, bench.folder / "log", env, port=port)
    try:
        console = Console(server)
        console.sign_in()
        yield [f"The overview, with {QUEUES:,} queues", "Median", "Longest", "Redis's longest command"]
        redis.sadd("rq:queues", *(f"rq:queue:{name}" for name in names))
        fill(names[-1:])
        yield row("All idle but the last, which nobody serves", names[-1])
        fill(names[:-1])
        yield row("Each has a waiting and a scheduled job, and nobody serves any", "See the first")
        serve()
        yield row("The same, and all are served", "Healthy")
        for name in names:
            DelayedQueue(name, connection=redis, is_async=False).enqueue(work.fail, kind="KeyError")
        yield row("The same, and a job has just failed on each", "are failing")
    finally:
        server.kill()
        redis.config_set("slowlog-log-slower-than", 10_000)
