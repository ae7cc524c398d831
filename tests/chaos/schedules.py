"""Sets, changes and deletes stored schedules all through a chaos run, and accounts for each due time.

Their runs stay on a queue that only the timers serve. Times are milliseconds, and a call took effect at some
moment between the two that surround it.
"""

import math
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from rq_delayed import DelayedQueue
from rq_delayed.model.recurrence import milliseconds_of, moment_of

QUEUE = "recurring"
NAMES = [f"schedule-{number}" for number in range(40)]
CHANGES_PER_STEP = 4


def now():
    return int(time.time() * 1000)


@dataclass
class Stretch:
    """A time in which a schedule had one timing, and was not suspended."""

    start: int
    length: int
    begins: tuple
    ends: tuple = (math.inf, math.inf)

    def dues(self, *, surely):
        after, until = (self.begins[1], self.ends[0]) if surely else (self.begins[0], self.ends[1])
        return {due for due in range(self.start, min(until, now()) + 1, self.length) if due > after}


@dataclass
class Life:
    """From a schedule's first call to its delete."""

    number: int
    start: int = 0
    length: int = 0
    stretches: list = field(default_factory=list)
    is_suspended: bool = False
    deleted_at: float = math.inf
    counted: object = None  # as it was read while suspended, before its delete


class Schedules:
    def __init__(self, redis, seed):
        self._queue, self._random = DelayedQueue(QUEUE, connection=redis), random.Random(f"{seed} schedules")
        self._lives, self._current = [], {}
        self.counts = Counter()

    def step(self):
        """Redis must be up."""
        missing = [name for name in NAMES if name not in self._current]
        for name in missing + self._random.sample(NAMES, CHANGES_PER_STEP):
            changes = (
                self._edit,
                self._retime,
                self._suspend_or_resume,
                self._delete,
                self._count_and_delete,
            )
            change = self._random.choice(changes) if name in self._current else self._create
            change(name)
            self.counts[change.__name__.strip("_").replace("_", " ")] += 1

    def problems(self):
        """Ends them all, and leaves none of their keys but what a delete should have removed."""
        for name in list(self._current):
            self._count_and_delete(name)
        runs = defaultdict(list)
        for job in self._queue.jobs:
            due = milliseconds_of(datetime.fromisoformat(job.meta["due"]))
            runs[job.args[0]].append((due, milliseconds_of(job.enqueued_at)))
        for life in self._lives:
            yield from (
                (kind, f"schedule {life.number}: {what}") for kind, what in _judge(life, runs[life.number])
            )
            self.counts.update(runs=len(runs[life.number]), missed=life.counted.missed if life.counted else 0)
        self._queue.empty()

    def _create(self, name):
        self._current[name] = Life(len(self._lives))
        self._lives.append(self._current[name])
        self._retime(name)

    def _retime(self, name):
        life = self._current[name]
        life.start, life.length = (
            now() + self._random.randint(200, 900),
            self._random.choice([1000, 1500, 2000]),
        )
        self._end_stretch(life, lambda: self._edit(name))
        if not life.is_suspended:
            life.stretches.append(Stretch(life.start, life.length, (0, now())))

    def _edit(self, name):
        life = self._current[name]
        timing = {"every": life.length / 1000, "start": moment_of(life.start)}
        self._queue.set_schedule(name, "never.run", args=[life.number, now()], **timing)

    def _suspend_or_resume(self, name):
        life, before = self._current[name], now()
        if life.is_suspended:
            self._queue.resume_schedule(name)
            life.stretches.append(Stretch(life.start, life.length, (before, now())))
        else:
            self._end_stretch(life, lambda: self._queue.suspend_schedule(name))
        life.is_suspended = not life.is_suspended

    def _delete(self, name):
        life = self._current.pop(name)
        self._end_stretch(life, lambda: self._queue.delete_schedule(name))
        life.deleted_at = now() + 1

    def _count_and_delete(self, name):
        if not self._current[name].is_suspended:
            self._suspend_or_resume(name)
        self._current[name].counted = self._queue.get_schedule(name)
        self._delete(name)

    @staticmethod
    def _end_stretch(life, call):
        before = now()
        call()
        if life.stretches and life.stretches[-1].ends[0] == math.inf:
            life.stretches[-1].ends = (before, now())


def _judge(life, runs):
    surely, maybe = (
        [due for each in life.stretches for due in each.dues(surely=sure)] for sure in (True, False)
    )
    for due, times in Counter(due for due, _ in runs).items():
        if times > 1:
            yield "fired twice", due
        if due not in maybe:
            yield "fired at no due time", due
    for due, enqueued in runs:
        if enqueued < due:
            yield "fired early", due
        if enqueued > life.deleted_at:
            yield "fired after its delete", due
    counted = life.counted
    if counted and not (
        counted.runs == len(runs) and len(surely) <= len(runs) + counted.missed <= len(maybe)
    ):
        found = f"{len(runs)} runs, and counts of {counted.runs} and {counted.missed} missed"
        yield "missed with no count", f"{found}, for {len(surely)} to {len(maybe)} due times"
