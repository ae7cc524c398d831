"""A real Redis under a clock that the test moves, with a timer's work on schedules and no worker."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from rq import Queue

from rq_delayed import DelayedQueue
from rq_delayed.logs.outages import Trouble
from rq_delayed.store.session import Session
from rq_delayed.testing.clock import Clock
from rq_delayed.timer.schedules.firing import Firing

NOON = datetime(2030, 1, 4, 12, tzinfo=UTC)  # a Friday
SECOND, MINUTE, HOUR, DAY = (timedelta(**{unit: 1}) for unit in ("seconds", "minutes", "hours", "days"))
QUEUES = ("default", "other")


@contextmanager
def open_stage(redis):
    clock = Clock(NOON, None)
    with clock.in_force():
        yield Stage(redis, clock)


def due_of(job):
    return datetime.fromisoformat(job.meta["due"])


class Stage:
    def __init__(self, redis, clock):
        self.redis, self.clock, self.session = redis, clock, Session(redis, Trouble())
        self.queue, self.other = (DelayedQueue(name, connection=redis) for name in QUEUES)
        self._firing = Firing(self.session, None)

    @property
    def now(self):
        return self.clock.moment

    def wait(self, length):
        """With no timer."""
        self.clock.set(self.now + length)

    def fire(self):
        while self._firing.run_once(QUEUES, self.now.timestamp(), next_stored=1) <= 0:
            pass

    def pass_time(self, length, step):
        """Returns the due times of the runs that fired."""
        before = len(self.dues())
        for _ in range(length // step):
            self.wait(step)
            self.fire()
        return self.dues()[before:]

    def dues(self, queue="default"):
        return list(map(due_of, Queue(queue, connection=self.redis).jobs))
