"""A discrete-event model of one queue and one Deployment of workers, which a scaler resizes each second."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from rq_delayed_operator.scaling.fleet import Mark
from rq_delayed_operator.spec.pool import Pool
from scaling.traces import Job, Trace


class Result(NamedTuple):
    p99_wait: float
    pod_seconds: float
    interrupted: int
    replica_changes: int

    def __str__(self) -> str:
        return (
            f"p99 wait {self.p99_wait:.1f} s, {self.pod_seconds:,.0f} pod-seconds, "
            f"{self.interrupted} interrupted jobs, {self.replica_changes} replica changes"
        )


def p99(values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


@dataclass(eq=False)
class Worker:
    name: str
    created_at: float
    ready: bool = False
    terminating: bool = False
    mark: Mark = field(default_factory=Mark)
    started_at: dict[int, float] = field(default_factory=dict)
    """For each running job, by its place in the trace."""
    busy_seconds: float = 0
    """Of the jobs that have ended."""


class Simulation:
    def __init__(self, trace: Trace, *, pod_start_seconds: float) -> None:
        self.pool = Pool.model_validate(trace.pool)
        self.jobs: list[Job] = sorted(trace.jobs)
        self.now = 0.0
        self.queue: deque[int] = deque()
        self.workers: list[Worker] = []
        """Oldest first, with the terminating ones."""
        self.finished, self.run_seconds = 0, 0.0
        self.waits: dict[int, float] = {}
        self.pods_each_second: list[int] = []
        self._trace, self._pod_start_seconds = trace, pod_start_seconds
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._serial = itertools.count()
        self._interrupted = self._replica_changes = 0

    @property
    def replicas(self) -> list[Worker]:
        return [worker for worker in self.workers if not worker.terminating]

    def run(self, scaler: Callable[["Simulation"], int]) -> Result:
        """To the trace's end, and on until the last job has started."""
        self._at(self.jobs[0].due, partial(self._fall_due, 0))
        for second in itertools.count():
            while self._events and self._events[0][0] <= second:
                self.now, _, happen = heapq.heappop(self._events)
                happen()
                self._claim()
            self.now = second
            if second >= self._trace.seconds and len(self.waits) == len(self.jobs):
                break
            self._resize(scaler(self))
            self._claim()
            self.pods_each_second.append(len(self.workers))
        waits = list(self.waits.values())
        return Result(p99(waits), sum(self.pods_each_second), self._interrupted, self._replica_changes)

    def _at(self, time: float, happen: Callable[[], None]) -> None:
        heapq.heappush(self._events, (time, next(self._serial), happen))

    def _fall_due(self, job: int) -> None:
        self.queue.append(job)
        if job + 1 < len(self.jobs):
            self._at(self.jobs[job + 1].due, partial(self._fall_due, job + 1))

    def _claim(self) -> None:
        while self.queue:
            free = [
                worker
                for worker in self.replicas
                if worker.ready and not worker.mark.token and len(worker.started_at) < self.pool.slots
            ]
            if not free or not self._may_start():
                return
            # Workers race for each job, so no pod is favoured.
            worker, job = free[next(self._serial) % len(free)], self.queue.popleft()
            worker.started_at[job] = self.now
            self.waits.setdefault(job, self.now - self.jobs[job].due)
            self._at(self.now + self.jobs[job].seconds, partial(self._finish, worker, job))

    def _may_start(self) -> bool:
        """Asked when a job has a free slot. A queue with rules can say no."""
        return True

    def _finish(self, worker: Worker, job: int) -> None:
        if worker.started_at.pop(job, None) is None:
            return
        worker.busy_seconds += self.jobs[job].seconds
        self.run_seconds += self.jobs[job].seconds
        self.finished += 1
        if worker.terminating and not worker.started_at:
            self.workers.remove(worker)

    def _resize(self, wanted: int) -> None:
        replicas = self.replicas
        self._replica_changes += wanted != len(replicas)
        for _ in range(wanted - len(replicas)):
            worker = Worker(str(next(self._serial)), self.now)
            self.workers.append(worker)
            self._at(self.now + self._pod_start_seconds, partial(setattr, worker, "ready", True))
        # As a ReplicaSet chooses: unready pods, then the lowest deletion cost, then the newest.
        replicas.sort(key=lambda worker: (worker.ready, worker.mark.released_at is None, -worker.created_at))
        for worker in replicas[: max(0, len(replicas) - wanted)]:
            worker.terminating = True
            grace = self.pool.termination_grace_period_seconds if worker.started_at else 0
            self._at(self.now + grace, partial(self._hand_back, worker))

    def _hand_back(self, worker: Worker) -> None:
        if worker in self.workers:
            self.workers.remove(worker)
            self._interrupted += len(worker.started_at)
            self.queue.extendleft(worker.started_at)
            worker.started_at.clear()
