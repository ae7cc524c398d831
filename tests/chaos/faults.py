"""The workers, timers and Redis of a chaos run, and what can be done to each.

A fault is a method that returns once it is over and its target works again.
"""

import os
import random
import signal
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from rq_delayed.worker.supervisor.drain import reserve
from support.proxy import Cut, Proxy
from support.waiting import wait_for

GRACE_SECONDS = 5
BEYOND_A_LEASE = (12, 15)
PATIENCE_SECONDS = 90  # for a start or an exit, which may have to wait out an outage


@dataclass(kw_only=True)
class Fault:
    target: str
    kind: str
    start: float
    end: float = 0
    takes_jobs_at: float | None = None  # set if the target may lose its jobs by it
    pid: int | None = None  # set if it hit this process alone
    group: int | None = None  # its group: a forker is in that of its job process, which leads a session


class Target:
    def __init__(self, name, seed):
        self.name, self.faults = name, []
        self.rng = random.Random(f"{seed} {name}")

    @contextmanager
    def _fault(self, kind, *, takes_jobs_after=None, pid=None, group=None):
        fault = Fault(target=self.name, kind=kind, start=time.time(), pid=pid, group=group)
        if takes_jobs_after is not None:
            fault.takes_jobs_at = fault.start + takes_jobs_after
        yield
        fault.end = time.time()
        self.faults.append(fault)


class Store(Target):
    FAULTS = ("restart",) * 5 + ("long_outage",)

    def __init__(self, server, seed):
        super().__init__("redis", seed)
        self._server = server
        # The producer holds this, so that it always knows which jobs were accepted.
        self.up = threading.Lock()

    def restart(self):
        self._restart("restart", self.rng.uniform(0, 1))

    def long_outage(self):
        self._restart("long_outage", self.rng.uniform(*BEYOND_A_LEASE))

    def _restart(self, kind, seconds):
        with self.up, self._fault(kind):
            self._server.kill()
            time.sleep(seconds)
            self._server.start()


class Service(Target):
    """A timer, or a worker: a process that is started again when it ends, behind a proxy of its own."""

    FAULTS = ("sigterm", "sigkill", "freeze", "long_freeze", "silence", *("cut_requests", "cut_replies") * 2)
    READY = "Timer started"

    def __init__(self, name, seed, launch, redis_port):
        super().__init__(name, seed)
        self._launch, self.proxy = launch, Proxy(redis_port)
        self.lives = []

    @property
    def process(self):
        return self.lives[-1]

    def start(self):
        self.lives.append(self._launch({"RQ_REDIS_URL": self.proxy.url, "CHAOS_WORKER": self.name}))
        self.process.wait_for_log(self.READY, PATIENCE_SECONDS)

    def stop(self):
        self._signal(signal.SIGTERM, [self.process.pid])
        code = self.process.exit_code(PATIENCE_SECONDS)
        assert code == 0, f"{self.name} exited with {code} after SIGTERM"

    def sigterm(self):
        with self._fault("sigterm", takes_jobs_after=GRACE_SECONDS - reserve(GRACE_SECONDS)):
            self.stop()
        self.start()

    def sigkill(self):
        with self._fault("sigkill", takes_jobs_after=0):
            self._signal(signal.SIGKILL, self._stop_family()[::-1])
            self.process.exit_code()
        self.start()

    def freeze(self):
        with self._fault("freeze"), self._stopped():
            time.sleep(self.rng.uniform(0.2, 3))

    def long_freeze(self, meanwhile=None):
        with self._fault("long_freeze", takes_jobs_after=0), self._stopped():
            if meanwhile:
                meanwhile()
            else:
                time.sleep(self.rng.uniform(*BEYOND_A_LEASE))

    def cut_requests(self):
        self._cut_some("cut_requests", "on_request")

    def cut_replies(self):
        self._cut_some("cut_replies", "on_reply")

    def silence(self):
        with self._fault("silence"):
            self.proxy.silence()
            time.sleep(5)  # past the socket timeout

    def _signal(self, signum, pids):
        assert self.process.alive, f"{self.name} ended by itself"
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signum)

    def _stop_family(self):
        """Looks again until it has all, since a worker may fork while it is being listed."""
        family = []
        while forked := [pid for pid in self.process.family() if pid not in family]:
            self._signal(signal.SIGSTOP, forked)
            family += forked
        return family

    @contextmanager
    def _stopped(self):
        family = self._stop_family()
        yield
        # The supervisor wakes last, or it would kill a stale job process before that could try to record.
        self._signal(signal.SIGCONT, family[1:])
        time.sleep(0.3)
        self._signal(signal.SIGCONT, family[:1])

    def _cut_some(self, kind, hook):
        has_cut = threading.Event()
        dice = random.Random(self.rng.random())  # traffic varies, and must not use up the target's numbers

        def cut(data):
            if dice.random() < 0.2:
                has_cut.set()
                raise Cut

        with self._fault(kind):
            setattr(self.proxy, hook, cut)
            time.sleep(self.rng.uniform(0.5, 1.5))
            assert has_cut.wait(PATIENCE_SECONDS), f"{self.name} has stopped talking to Redis"
            setattr(self.proxy, hook, None)


class Worker(Service):
    FAULTS = (
        *("long_freeze", "partition", "silence", "sigkill_supervisor"),
        *("sigkill", "sigkill_job_process", "freeze") * 2,
        *("sigterm", "cut_requests", "cut_replies") * 3,
    )
    READY = "Worker ready"

    def sigkill_supervisor(self):
        with self._fault("sigkill_supervisor", takes_jobs_after=0):
            self._signal(signal.SIGKILL, [self.process.pid])
            self.process.exit_code()
        self.start()

    def sigkill_job_process(self, pid=None):
        """Any one, if none is named. It may be a spare, which has no job yet."""
        job_processes = wait_for(lambda: self.process.family()[2:], PATIENCE_SECONDS, interval=0.2)
        pid = pid or job_processes[int(self.rng.random() * len(job_processes))]
        with (
            suppress(ProcessLookupError),
            self._fault("sigkill_job_process", takes_jobs_after=0, pid=pid, group=os.getpgid(pid)),
        ):
            self._signal(signal.SIGKILL, [pid])

    def partition(self):
        def cut(data):
            raise Cut

        with self._fault("partition", takes_jobs_after=0):
            self.proxy.on_request = cut
            time.sleep(self.rng.uniform(*BEYOND_A_LEASE))
            self.proxy.on_request = None
