"""One Redis, and the two measurements that every system gets: throughput and lateness."""

import math
import os
import statistics
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from redis import Redis

from speed.apps.work import STAMP
from support.processes import Process
from support.servers import RedisServer
from support.waiting import wait_for

REPEATS = int(os.environ.get("REPEATS", 3))
LATE_JOBS, LATE_SPAN = 5000, 10


@dataclass(frozen=True)
class Figure:
    runs: tuple[float, ...]

    @property
    def median(self):
        return statistics.median(self.runs)

    def __str__(self):
        if math.isinf(self.median):
            return "can't keep up"
        digits = 0 if self.median >= 100 else 1 if self.median >= 1 else 2
        median, low, high = (
            f"{value:,.{digits}f}" for value in (self.median, min(self.runs), max(self.runs))
        )
        return f"{median} ({low} to {high})"


def in_turns(measures):
    """Runs each measure once, and then all again, so that a slow spell of the machine hits all alike."""
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(REPEATS)]
    return {name: Figure(tuple(results[name] for results in rounds)) for name in measures}


class Bench:
    def __init__(self, folder: Path):
        self.folder, self._stamps = folder, folder / "stamps"
        self.server = RedisServer(folder)
        self.redis = self.server.client
        self.worker_url = self.server.url
        self.keep_data = False
        self.redis_microseconds = 0  # of its CPU, for each job of the last `throughput`
        self.early = {}  # the most jobs that each system has started early in one run

    def close(self):
        self.server.kill()

    def reset(self):
        if not self.keep_data:
            with Redis.from_url(self.server.url, socket_timeout=None) as patient:  # it may hold millions
                patient.flushall()
        self.forget_stamps()

    def forget_stamps(self):
        self._stamps.write_bytes(b"")

    def redis_seconds(self):
        used = self.redis.info("cpu")
        return used["used_cpu_sys"] + used["used_cpu_user"]

    def done(self):
        return self._stamps.stat().st_size // STAMP.size

    def stamps(self):
        return list(STAMP.iter_unpack(self._stamps.read_bytes()))

    def _env(self, system, url):
        return dict(
            system.env, PYTHONPATH=system.import_path, RQ_REDIS_URL=url, QUEUE_CLASS=system.queue_class
        )

    def enqueue(self, system, kind, count, *timing):
        command = [*system.to_produce(), kind, count, *timing]
        subprocess.run(
            list(map(str, command)), env=os.environ | self._env(system, self.server.url), check=True
        )

    @contextmanager
    def worker(self, system, concurrency, flags=""):
        arguments = f"{system.worker.format(concurrency=concurrency)} {flags}".split()
        env = self._env(system, self.worker_url) | {
            "STAMPS": str(self._stamps),
            "CONCURRENCY": str(concurrency),
        }
        process = Process(system.to_work(arguments), self.folder / "worker.log", env)
        try:
            yield process
        except AssertionError as error:
            error.add_note(process.log[-3000:])
            raise
        finally:
            process.kill()

    def wait_until_done(self, count, timeout=60):
        wait_for(lambda: self.done() >= count, timeout, interval=0.1, message="the jobs have not all run")

    def throughput(self, system, kind, count, *, concurrency=200, flags=""):
        """Jobs a second through a backlog, leaving out its first and last tenth."""
        self.reset()
        self.enqueue(system, kind, count)
        before = self.redis_seconds()
        with self.worker(system, concurrency, flags):
            self.wait_until_done(count)
            self.redis_microseconds = 1e6 * (self.redis_seconds() - before) / count
        times = sorted(moment for moment, _ in self.stamps())
        tenth = count // 10
        return (count - 2 * tenth) / (times[count - tenth - 1] - times[tenth - 1])

    def lateness(self, system, concurrency=200, *, kind="noop_async", jobs=LATE_JOBS, flags=""):
        """p99 in milliseconds of jobs that fall due evenly, or infinity if they are not done 3 s after."""
        self.reset()
        with self.worker(replace(system, **system.punctual), concurrency, flags):
            self.enqueue(system, kind, 20)
            self.wait_until_done(20)
            first = time.time() + (system.head_start if jobs == LATE_JOBS else 2)
            self.enqueue(system, kind, jobs, first, LATE_SPAN)
            assert time.time() < first, "scheduling took longer than its head start"
            wait_for(lambda: self.done() >= jobs + 20 or time.time() > first + LATE_SPAN + 3, interval=0.5)
        late = sorted(1000 * (moment - due) for moment, due in self.stamps() if due)
        self.early[system.name] = max(self.early.get(system.name, 0), sum(each < 0 for each in late))
        return late[int(0.99 * jobs)] if len(late) >= jobs else math.inf
