"""The timer's work, in steps: finds the next due time, moves the clock there, and queues what is due."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from rq.serializers import Serializer

from rq_delayed.errors import SetupError
from rq_delayed.logs.setup import log_missing_jobs
from rq_delayed.model import keys
from rq_delayed.model.plans import Plan, answer
from rq_delayed.store.batches.batches import sweep_all
from rq_delayed.store.jobs import promotion
from rq_delayed.store.session import Session
from rq_delayed.testing.clock import Clock
from rq_delayed.testing.database import WORKER_NAME
from rq_delayed.timer.schedules import sources
from rq_delayed.timer.schedules.declared import Declared
from rq_delayed.timer.schedules.firing import Firing

log = logging.getLogger(__name__)

Schedules = str | os.PathLike[str] | Sequence[Mapping[str, Any]]


def read_schedules(schedules: Schedules) -> sources.ScheduleSet:
    if isinstance(schedules, str | os.PathLike):
        return sources.from_file(Path(schedules))
    try:
        return sources.ScheduleSet(sources.parse_all(list(schedules)))
    except ValueError as error:
        raise SetupError(f"schedules: {error}") from None


def _pass_over(question: str, now: int) -> Plan:
    plan = answer(question, now)
    return Plan(plan.cursor, plan.next)


class Timeline:
    def __init__(
        self,
        session: Session,
        queues: Sequence[str],
        clock: Clock,
        schedules: sources.ScheduleSet,
        serializer: Serializer,
    ) -> None:
        self._session, self._queues, self._clock = session, queues, clock
        served = sources.ScheduleSet([each for each in schedules.schedules if each.queue in queues])
        declared = Declared(session, served, group=WORKER_NAME, generation=1, serializer=serializer)
        self._firing, self._passing = Firing(session, declared), Firing(session, declared, _pass_over)
        self._next_firing = math.inf

    def catch_up(self, moment: datetime) -> None:
        """Skips the real time that the test has taken. None of `schedules` fires in it: counts would vary."""
        self._clock.set(moment)
        while self._passing.run_once([], moment.timestamp() + 1e-6, None) <= 0:
            pass

    def move_to(self, moment: datetime) -> None:
        if milliseconds := (moment - self._clock.moment) // timedelta(milliseconds=1):
            self._session.run("jobs.age", milliseconds=milliseconds)
        self._clock.set(moment)

    def queue_due_jobs(self) -> None:
        with self._clock.a_microsecond_later() as now:
            self._mark_exact(int(now))
            while True:
                result = promotion.promote(self._session, self._queues)
                log_missing_jobs(log, "fell due", result.missing)
                if result.contested:
                    raise SetupError(f"a scheduler of RQ's serves the queue {result.contested[0]!r}: stop it")
                pause = self._firing.run_once(self._queues, now, result.next_firing)
                if result.promoted < promotion.PROMOTE_BATCH and pause > 0:
                    break
            self._next_firing = round(now + pause, 3)

    def sweep_batches(self) -> bool:
        """Returns whether that has changed anything."""
        return sweep_all(self._session)

    def next_due(self) -> datetime | None:
        after = f"({self._clock.moment.timestamp() + 1e-6:.6f}"
        reads = self._session.redis.pipeline(transaction=False)
        for queue in self._queues:
            reads.zrangebyscore(keys.scheduled(queue), after, "+inf", start=0, num=1, withscores=True)
        earliest = min([self._next_firing, *(score for first in reads.execute() for _, score in first)])
        if earliest >= datetime(9999, 12, 31, tzinfo=UTC).timestamp():
            return None
        due = datetime.fromtimestamp(earliest, UTC)
        return due.replace(microsecond=0) if due.microsecond == 1 else due  # see `score_of`

    def sign_off(self) -> None:
        promotion.sign_off(self._session, WORKER_NAME, self._queues)

    def _mark_exact(self, second: int) -> None:
        """The timer would hold a whole score, as stock RQ writes them, to the end of its second."""
        for queue in self._queues:
            ids: Any = self._session.redis.zrangebyscore(keys.scheduled(queue), second, second)
            if ids:
                self._session.redis.zadd(keys.scheduled(queue), dict.fromkeys(ids, second + 1e-6), xx=True)
