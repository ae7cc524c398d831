"""One chaos run: its processes, the storm of faults, and the wait for all to settle."""

import itertools
import random
import shutil
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import rq_delayed
from chaos import batches, producer, schedules, workload
from chaos.checker import check
from chaos.faults import GRACE_SECONDS, Service, Store, Worker
from chaos.kinds import LASTING, Kind
from chaos.rules import Rules
from chaos.workload import QUEUES, SHARED_QUEUES
from support.processes import TESTS
from support.releases import TODAY
from support.rig import Rig

# Forking for each job takes much of a core, so only three slots are of that kind.
# Beside a release every second worker is the release's, and so has only flags that the release knows.
WORKERS = (
    ("--processes", 2, "--preload", "chaos.app"),
    ("--concurrency", 8, "--processes", 2, "--max-jobs-per-process", 2000),
    ("--unwind", "--preload", "chaos.app"),
    ("--concurrency", 32),
    ("--max-jobs-per-process", 0),
    ("--concurrency", 4, "--worker-class", "chaos.app.HookedWorker"),
    ("--concurrency", 16, "--maintenance-interval", 20),
)
# No job is to blame for these crashes, so none may fail for them.
WORKER_FLAGS = ("--grace-period", GRACE_SECONDS, "--max-crashes", 100)
# A timer may have to watch for one lease after a gap, and then the longest job must run.
STUCK_SECONDS = 40
DELIVERIES_UNTIL_WITHDRAWN = 2  # about a second, so that some jobs have reached their lanes and some have not
FAULTS_PER_PAUSE = 6
# Each restart replays all that Redis holds, which in a long run would take more time than the jobs.
MOST_REDIS_FAULTS = 30
UNSETTLED = ("scheduled", "deferred", "ready", "wip")
SWEPT = ("flow", "debounce-calls", "debounce-runs")


class Stage:
    def __init__(self, folder, seed, *, workers=WORKERS, timers=2, release=None):
        """Workers and timers run `self.package`, a copy that a test may change before it starts them.

        With a `release`, every second one runs that instead.
        """
        self.package = folder / "package" / "rq_delayed"
        shutil.copytree(Path(rq_delayed.__file__).parent, self.package)
        self.rig = Rig(folder, "appendonly yes", "appendfsync always")
        self.rig.env["PYTHONPATH"] = f"{self.package.parent}:{TESTS}"
        self.rig.env["CHAOS_REDIS_URL"] = self.rig.server.url  # past the proxies
        self._seed, self._launching, self.specs = seed, threading.Lock(), []
        if release and len(workers) % 2:
            workers = (*workers, workers[-1])

        def version(number):
            return release if release and number % 2 else TODAY

        def service(kind, command, number, *args):
            launch = partial(self._launch, version(number), [command, *args])
            return kind(f"{command}-{number}", seed, launch, self.rig.server.port)

        self.store = Store(self.rig.server, seed)
        self.rules = Rules(self.rig.redis, self.store.up, seed)
        self.schedules = schedules.Schedules(self.rig.redis, seed)
        self.batches = batches.Batches(self.rig, seed)
        self._to_withdraw = deque()
        self.timers = [
            service(Service, "timer", n, *QUEUES, schedules.QUEUE, *batches.QUEUES) for n in range(timers)
        ]
        self.workers, self.kinds = [], {}
        for number, flags in enumerate(workers):
            kind = Kind.of(flags, version(number))
            queues = SHARED_QUEUES if kind.process == LASTING else QUEUES
            self.workers.append(
                service(Worker, "worker", number, *WORKER_FLAGS, *flags, batches.QUEUE, *queues)
            )
            self.kinds[self.workers[-1].name] = kind

    def close(self):
        with ExitStack() as proxies:
            for service in self.timers + self.workers:
                proxies.push(service.proxy)
            self.rig.close()

    def enqueue(self, specs):
        with self.store.up:
            producer.enqueue(self.rig.redis, specs)
            self._to_withdraw.append(specs)
            self._withdraw(keep=DELIVERIES_UNTIL_WITHDRAWN)
        self.specs += specs

    def storm(self, *, jobs, faults, seconds):
        """Spreads the jobs and the faults over about `seconds`. Each target has one fault at a time."""
        specs, hands = workload.untidy_specs(self._seed, jobs), self._deal(faults)
        size = max(1, round(jobs / seconds / 2))
        deliveries = [partial(self.enqueue, specs[i : i + size]) for i in range(0, jobs, size)]
        hands.append([self.rules.pause] * max(1, round(faults / FAULTS_PER_PAUSE)))
        over, earlier = threading.Event(), len(self.specs)

        def produce():
            for number, deliver in enumerate(deliveries):
                if over.wait(
                    max(0.05, started + seconds * (number + 0.5) / len(deliveries) - time.monotonic())
                ):
                    return
                deliver()
                with self.store.up:
                    self.schedules.step()
                    self.batches.step()

        def spread(steps):
            """By the producer's progress, so that the last jobs meet faults too if it falls behind."""
            for number, step in enumerate(steps):
                while not over.wait(0.3) and len(self.specs) - earlier < jobs * (number + 0.5) / len(steps):
                    pass
                if over.is_set():
                    return
                step()

        with ThreadPoolExecutor(len(hands) + 1) as threads:
            list(threads.map(Service.start, self.timers + self.workers))
            started = time.monotonic()
            try:
                running = [*(threads.submit(spread, steps) for steps in hands), threads.submit(produce)]
                for ended in as_completed(running):
                    ended.result()
            finally:
                over.set()  # one error, or Ctrl-C, ends the storm

    def verdict(self, stuck_seconds=STUCK_SECONDS):
        """Lets the jobs end, stops everything, and returns the checker's report."""
        redis, blocked = self.rig.redis, sum(spec.is_blocked for spec in self.specs)
        self._withdraw(keep=0)
        self._wait_while_it_changes(lambda: self._unsettled() - blocked, stuck_seconds)
        self.batches.run_stock_worker()
        self._wait_while_it_changes(self.batches.unexpired, stuck_seconds)
        for worker in self.workers:
            worker.stop()
        self._wait_while_it_changes(lambda: redis.zcard("rq:dq:v1:leases"), stuck_seconds)
        self.rules.lift()  # only now, so that no claim has tidied up the queue that was held
        self._wait_while_it_changes(self._unswept, stuck_seconds)
        for timer in self.timers:
            timer.stop()
        return self.report()

    def report(self):
        services = self.timers + self.workers
        faults = [fault for target in (self.store, *services) for fault in target.faults]
        logs = [life.log for service in services for life in service.lives]
        others = [*self.schedules.problems(), *self.batches.problems()]
        report = check(
            self.specs, self.rig.journal, self.rig.redis, faults, logs, self.rules.pauses, self.kinds
        )
        report.schedules, report.batches = self.schedules.counts, self.batches.counts
        for kind, detail in others:
            report.problems[kind].append(detail)
        return report

    def _withdraw(self, keep):
        while len(self._to_withdraw) > keep:
            producer.withdraw(self.rig.redis, self._to_withdraw.popleft())

    def _launch(self, version, args, env):
        with self._launching:  # the rig numbers its logs
            return version.command(self.rig, *args, env=env)

    def _deal(self, count):
        """Each kind of target goes through its whole list of faults before it repeats any."""
        rng, hands = random.Random(f"{self._seed} faults"), []
        of_redis = min(0.06, MOST_REDIS_FAULTS / count)
        for targets, share in (
            (self.workers, 0.78 - of_redis),
            (self.timers, 0.22),
            ([self.store], of_redis),
        ):
            kinds, deck, wanted = targets[0].FAULTS, [], max(1, round(count * share))
            while len(deck) < wanted:
                deck += rng.sample(kinds, len(kinds))
            dealt = [getattr(*pair) for pair in zip(itertools.cycle(targets), deck[:wanted])]
            hands += [dealt[first :: len(targets)] for first in range(len(targets))]
        return hands

    def _unsettled(self):
        counts = self.rig.redis.pipeline()
        for queue in QUEUES:
            counts.llen(f"rq:queue:{queue}")
            for registry in UNSETTLED:
                counts.zcard(f"rq:{registry}:{queue}")
            counts.hget(f"rq:dq:v1:flow:{queue}", "sorted")
        counts.zcard("rq:rl:scarce:rate_limited")
        return sum(int(count or 0) for count in counts.execute())

    def _unswept(self):
        """The records that the timers remove in their own time."""
        names = [f"rq:dq:v1:{kind}:{queue}" for kind in SWEPT for queue in QUEUES]
        return self.rig.redis.exists(*names)

    @staticmethod
    def _wait_while_it_changes(count, seconds):
        """Returns when `count` is 0, or has reached no new low for `seconds`."""
        lowest, since = float("inf"), 0
        while left := count():
            if left < lowest:
                lowest, since = left, time.monotonic()
            elif time.monotonic() - since > seconds:
                return
            time.sleep(0.1)
