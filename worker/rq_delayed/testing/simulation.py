"""Alternates between running jobs and moving time, as a worker and a timer would side by side."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from rq_delayed.testing.clock import Clock, as_utc
from rq_delayed.testing.runs import Run, too_many
from rq_delayed.testing.slot import JobSlot
from rq_delayed.testing.timeline import Timeline


class Simulation:
    def __init__(
        self, slot: JobSlot, timeline: Timeline, clock: Clock, *, max_runs: int, raise_failures: bool
    ) -> None:
        self.slot, self._timeline, self._clock = slot, timeline, clock
        self._max_runs, self._raise_failures = max_runs, raise_failures
        self._first = 0  # of this call's runs

    def run(self) -> list[Run]:
        with self._call():
            self._run_until_idle()
        return self.slot.runs[self._first :]

    def advance(self, to: datetime | timedelta) -> list[Run]:
        if isinstance(to, timedelta) and to < timedelta(0):
            raise ValueError(f"time only moves forward, and not by {to.total_seconds():g} s")
        if isinstance(to, datetime) and as_utc(to) < self._clock.moment:
            raise ValueError(f"time only moves forward, and {to} is before {self._clock.moment}")
        with self._call():
            self._run_until_idle()
            self._catch_up()  # those jobs may have booked others from Python's clock
            end = as_utc(to) if isinstance(to, datetime) else self._clock.moment + to
            while True:
                self._run_until_idle()
                if self._clock.moment >= end:
                    break
                held = timedelta(
                    seconds=min(self.slot.held_seconds, (end - self._clock.moment).total_seconds())
                )
                self._timeline.move_to(min(self._timeline.next_due() or end, self._clock.moment + held))
        return self.slot.runs[self._first :]

    @contextmanager
    def _call(self) -> Iterator[None]:
        if self._clock.is_paused:
            raise RuntimeError("the test worker is running jobs already")
        self._first = len(self.slot.runs)
        try:
            self._catch_up()
            yield
        finally:
            self._clock.is_paused = False

    def _catch_up(self) -> None:
        self._clock.is_paused = False
        moment = self._clock.now()
        self._clock.is_paused = True
        self._timeline.catch_up(moment)

    def _run_until_idle(self) -> None:
        self._timeline.queue_due_jobs()
        while run := self.slot.run_next() or (self._timeline.sweep_batches() and self.slot.run_next()):
            if self._raise_failures and run.status == "failed" and run.exception is not None:
                raise run.exception
            if len(self.slot.runs) - self._first > self._max_runs:
                is_ahead = self._clock.moment.timestamp() > time.time() + 1
                raise too_many(self.slot.runs[self._first :], is_ahead_of_python=is_ahead)
            self._timeline.queue_due_jobs()
