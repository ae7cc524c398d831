"""Fills Redis quickly, with copies of a job that the product has stored, and drives the product."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

from redis import Redis

from rq_delayed import DelayedQueue
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.session import Session
from speed.apps import work
from speed.systems import OURS
from support.processes import Process
from support.servers import free_port
from support.waiting import wait_for

SEEDER = "seeder"  # the client whose calls are not measured
COMMANDS_A_SECOND_AT_REST = 1000


class Scene:
    def __init__(self, bench, size):
        self.bench, self.size = bench, size
        self.seeder = Redis.from_url(bench.server.url, client_name=SEEDER, socket_timeout=None)
        self.queue, self.session = DelayedQueue(connection=bench.redis), Session(bench.redis, Trouble())
        self._env = {"RQ_REDIS_URL": bench.server.url}
        self._patience = 20 + size / 250

    def close(self):
        self.seeder.close()

    def reset(self):
        self.seeder.flushall()
        self.bench.forget_stamps()

    def ids(self, count=None):
        return [f"{number:036}" for number in range(count or self.size)]

    def for_each(self, ids, write):
        """Calls `write(pipeline, id)`."""
        for first in range(0, len(ids), 2000):
            with self.seeder.pipeline(transaction=False) as pipeline:
                for job_id in ids[first : first + 2000]:
                    write(pipeline, job_id)
                pipeline.execute()

    def copy(self, model, ids, place):
        """`place(pipeline, id)` puts each copy where it waits."""

        def write(pipeline, job_id):
            pipeline.copy(model.key, f"rq:job:{job_id}")
            place(pipeline, job_id)

        self.for_each(ids, write)
        model.delete()
        return ids

    def enqueue(self, function=work.noop_async, *, count=None, keys=0, **options):
        """Returns the ids. The jobs are spread over that many `keys`."""
        model = (self.queue.with_key(0) if keys else self.queue).enqueue(function, **options)
        before_key = keys and self.seeder.hget(model.key, "dq:v1:key").removesuffix(b"0")

        def place(pipeline, job_id):
            if keys:
                pipeline.hset(f"rq:job:{job_id}", "dq:v1:key", b"%s%d" % (before_key, int(job_id) % keys))
            pipeline.rpush(self.queue.key, job_id)

        return self.copy(model, self.ids(count), place)

    def worker(self, flags=""):
        """With a timer inside."""
        return self.bench.worker(OURS, 200, flags)

    @contextmanager
    def timer(self):
        port = free_port()
        line = [sys.executable, "-m", "rq_delayed", "timer", "--port", port]
        timer = Process(line, self.bench.folder / "timer.log", self._env, port=port)
        try:
            yield timer.wait_for_log("Timer started")
        finally:
            timer.kill()

    def command(self, *args):
        line = [sys.executable, "-m", "rq_delayed", *args]
        ended = subprocess.run(line, env=os.environ | self._env, capture_output=True, text=True)
        assert ended.returncode == 0, f"`{' '.join(args)}`: {ended.stderr.splitlines()[-1:]}"

    def look(self):
        """As the autoscaler and a person do."""
        read_load(self.session, [self.queue.name], horizons=[10, 60, 600])
        self.command("info")
        self.command("jobs")

    def wait(self, condition, message):
        wait_for(condition, self._patience, interval=0.1, message=message)

    def wait_for_runs(self, count):
        self.wait(lambda: self.bench.done() >= count, f"fewer than {count:,} jobs have run")

    def wait_for_size(self, registry, size):
        self.wait(lambda: self.seeder.zcard(registry) == size, f"{registry} doesn't hold {size:,}")

    def wait_for_rest(self):
        """For work that goes on in the background, and changes nothing that a user could wait for."""

        def is_at_rest():
            before = self.seeder.info("stats")["total_commands_processed"]
            time.sleep(1.5)  # longer than a timer's tick
            commands = self.seeder.info("stats")["total_commands_processed"] - before
            return commands < 1.5 * COMMANDS_A_SECOND_AT_REST

        self.wait(is_at_rest, "Redis is still busy")
