"""Turns the counters of successive readings into how busy a pool is and how long its jobs take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rq_delayed_operator.scaling.fleet import Fleet
from rq_delayed_operator.snapshot.load import Load, QueueLoad
from rq_delayed_operator.spec.pool import Pool

GUESSED_JOB_SECONDS = 1.0
"""Until a queue's first job ends. At the defaults, this gives a slot to every six waiting jobs."""
WINDOW_SECONDS = 10
"""Busy time is averaged over this long, so that one crowded second starts no pod."""
DURATION_HALF_LIFE_SECONDS = 120
MIN_DURATION_WEIGHT = 5
"""However old the mean duration is, it counts as this many jobs: one odd job does not replace it."""
MOST_GAP_SECONDS = 0.1
"""A slot that stands empty for longer between two jobs has some other reason than a new process."""


@dataclass(frozen=True)
class Duration:
    """A queue's mean job duration, in which recent jobs count most."""

    seconds: float = GUESSED_JOB_SECONDS
    weight: float = 0
    attempts: int = 0
    run_seconds: float = 0
    unfinished_seconds: float = 0
    """How long jobs have been running while none has ever ended."""
    was_running: bool = False

    def updated(self, queue: QueueLoad, elapsed: float) -> "Duration":
        ended, spent = queue.attempts - self.attempts, queue.run_seconds - self.run_seconds
        counted = replace(
            self, attempts=queue.attempts, run_seconds=queue.run_seconds, was_running=bool(queue.running)
        )
        if ended < 0:  # Redis has lost its counters.
            return counted
        if not ended and not self.weight:
            # A job that no earlier reading saw may have started a moment ago.
            unfinished = self.unfinished_seconds + elapsed if queue.running and self.was_running else 0
            return replace(
                counted, unfinished_seconds=unfinished, seconds=max(GUESSED_JOB_SECONDS, unfinished)
            )
        if not elapsed and not self.weight:  # The counters since ever: a first estimate, soon outweighed.
            return replace(counted, seconds=spent / ended, weight=min(ended, MIN_DURATION_WEIGHT))
        faded = self.weight * 0.5 ** (elapsed / DURATION_HALF_LIFE_SECONDS)
        weight = max(faded, min(self.weight, MIN_DURATION_WEIGHT))
        mean = (self.seconds * weight + max(0, spent)) / (weight + ended)
        return replace(counted, seconds=mean, weight=weight + ended)


class Sample(NamedTuple):
    """The time between two readings."""

    seconds: float
    busy_seconds: float
    ended_seconds: float
    """The durations of the jobs that ended."""
    waiting_before: Mapping[str, int]
    work: Mapping[str, float]
    """By queue, an estimate of the seconds that its jobs ran, in all pools."""


@dataclass(frozen=True)
class Meter:
    time: float | None = None
    durations: Mapping[str, Duration] = field(default_factory=dict)
    waiting: Mapping[str, int] = field(default_factory=dict)
    busy_by_process: Mapping[str, float] = field(default_factory=dict)
    samples: tuple[Sample, ...] = ()
    running: int = 0
    blocked_seconds: float = 0
    """How long jobs have waited while every slot was taken, no pod was starting and no job ended."""
    gap_seconds: float = 0
    """How long a slot is empty between two jobs, as their process is replaced. No counter includes this."""

    @property
    def window_seconds(self) -> float:
        return sum(sample.seconds for sample in self.samples)

    @property
    def busy_slots(self) -> float:
        """From busy time where there is any: a count of running jobs would miss the fast ones."""
        if not self.samples:
            return self.running
        return sum(sample.busy_seconds for sample in self.samples) / self.window_seconds

    @property
    def turnover_slots(self) -> float:
        """Those of the busy slots whose jobs come and go."""
        ended = sum(sample.ended_seconds for sample in self.samples)
        return min(self.busy_slots, ended / self.window_seconds) if ended else 0

    @property
    def worked(self) -> bool:
        """Whether a job has run since the reading before."""
        return bool(self.running or (self.samples and self.samples[-1].busy_seconds))

    def work(self, queue: str) -> float:
        return sum(sample.work.get(queue, 0) for sample in self.samples)

    def drained(self, queue: str) -> int:
        """By how many jobs the queue's backlog has lately shrunk."""
        peak = max((sample.waiting_before.get(queue, 0) for sample in self.samples), default=0)
        return max(0, peak - self.waiting[queue])


def measure(before: Meter, pool: Pool, fleet: Fleet, load: Load) -> Meter:
    if load.time == before.time and before.waiting.keys() == set(pool.queues):
        return before
    # After a failover, Redis's clock may have gone back.
    elapsed = 0 if before.time is None else max(0, load.time - before.time)
    # A pod that drains in a rollout already has a successor, so its work is no demand.
    processes = load.processes_on(fleet.pod_names)
    busy = {
        process.name: min(
            max(0, process.busy_seconds - before.busy_by_process.get(process.name, 0)),
            process.slots * elapsed,
        )
        for process in processes
    }
    queues = {name: load.queues[name] for name in pool.queues}
    known = {name: before.durations.get(name, Duration()) for name in queues}
    ended = {name: max(0, queue.run_seconds - known[name].run_seconds) for name, queue in queues.items()}
    # A count of running jobs misses the fast ones, and the durations of ended jobs come late for slow ones.
    work = {
        name: ended[name] if ended[name] and known[name].seconds <= elapsed else queue.running * elapsed
        for name, queue in queues.items()
    }
    # A process for each job has one slot. One that is new or retired is idle for other reasons.
    serving = [
        busy[each.name]
        for each in processes
        if each.slots == 1 and each.name in before.busy_by_process and busy[each.name] and not each.retired
    ]
    # The gap is learnt anew for other pods, whose processes may last.
    has_same_pods = not fleet.rolling and before.busy_by_process.keys() & busy.keys()
    gap, in_gaps = _gaps(before, queues, serving, elapsed) if has_same_pods else (0, 0)
    sample = Sample(
        elapsed, sum(busy.values()) + in_gaps, sum(ended.values()) + in_gaps, before.waiting, work
    )
    samples = [*before.samples, sample] if elapsed else []
    while sum(sample.seconds for sample in samples[1:]) >= WINDOW_SECONDS:
        del samples[0]

    running = sum(process.running for process in processes)
    blocked = (
        running >= max(1, fleet.capacity * pool.slots)
        and any(queue.has_jobs_to_start for queue in queues.values())
        and all(queue.attempts == known[name].attempts for name, queue in queues.items())
    )
    return Meter(
        time=load.time,
        durations={name: known[name].updated(queue, elapsed) for name, queue in queues.items()},
        waiting={name: queue.waiting for name, queue in queues.items()},
        busy_by_process={process.name: process.busy_seconds for process in processes},
        samples=tuple(samples),
        running=running,
        blocked_seconds=before.blocked_seconds + elapsed if blocked else 0,
        gap_seconds=gap,
    )


def _gaps(
    before: Meter, queues: Mapping[str, QueueLoad], busy: Sequence[float], elapsed: float
) -> tuple[float, float]:
    """The gap after each job, and all gaps together, for slots that were each so `busy` since `before`."""
    known = {name: before.durations[name] for name in queues.keys() & before.durations.keys()}
    attempts = {name: queues[name].attempts - each.attempts for name, each in known.items()}
    spent = sum(queues[name].run_seconds - each.run_seconds for name, each in known.items())
    if not busy or spent <= 0 or sum(attempts.values()) <= 0:
        return before.gap_seconds, 0
    # The queues count the jobs of other pools too.
    jobs = sum(attempts.values()) * min(1, sum(busy) / spent)
    empty = (len(busy) * elapsed - sum(busy)) / jobs
    # While jobs wait that no rule holds back, a slot is empty only if it can't take one yet.
    never_ran_dry = any(
        before.waiting[name] > attempts[name] and queues[name].waiting and not queues[name].flow
        for name in known
    )
    gap = min(empty, MOST_GAP_SECONDS if never_ran_dry else before.gap_seconds)
    return gap, gap * jobs
