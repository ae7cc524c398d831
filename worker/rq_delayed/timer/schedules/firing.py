"""Fires a set of schedules. Every timer tries each due time, and Redis lets one succeed."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence

from rq.serializers import Serializer

from rq_delayed.store.schedules.state import ScheduleGroup, ScheduleState
from rq_delayed.store.session import Session
from rq_delayed.system.loading import load_serializer
from rq_delayed.timer.schedules.desk import Desk
from rq_delayed.timer.schedules.runs import create_run, time_text
from rq_delayed.timer.schedules.schedule import Schedule
from rq_delayed.timer.schedules.sources import ScheduleSet
from rq_delayed_protocol.load import ScheduleReport

log = logging.getLogger(__name__)

SYNC_SECONDS = 0.5


class Firing:
    def __init__(
        self,
        session: Session,
        source: ScheduleSet,
        *,
        group: str,
        generation: float | None,
        serializer: Serializer | str | None,
    ) -> None:
        """Without a `generation`, the timer that started last has the newest schedules."""
        self._session, self._source, self._generation = session, source, generation
        self._serializer = load_serializer(serializer)
        self._group = ScheduleGroup(session, group, source.digests)
        self._desk = Desk(
            session, source, group=group, digest=self._group.digest, serializer=self._serializer
        )
        self._active = [schedule for schedule in source.schedules if not schedule.suspend]
        self._in_force: bool | None = None
        self._states: dict[str, ScheduleState] = {}
        self._next: dict[str, int] = {}
        self._synced = -math.inf
        for name, problem in source.problems.items():
            log.error("Schedule %r is left out: %s", name, problem)
        if source.warning:
            log.warning("%s", source.warning)
        for schedule in source.schedules:
            if schedule.warning:
                log.warning("Check schedule %r: %s", schedule.name, schedule.warning)

    def run_once(self, now: float) -> float:
        """`now` is by Redis's clock. Returns the seconds until the next due time."""
        if abs(now - self._synced) >= SYNC_SECONDS:
            self._sync(now)
        now_ms = int(now * 1000)
        for schedule in self._active:
            if self._next.get(schedule.name, math.inf) <= now_ms:
                self._fire_latest(schedule, now_ms)
        if self._in_force and self._synced == now:
            self._desk.run_once(now)
        return min(self._next.values(), default=math.inf) / 1000 - now

    def due_within(self, now: float, horizons: Sequence[float]) -> dict[str, list[int]]:
        """The firings on each queue that fall due within each horizon."""
        untils = [int((now + horizon) * 1000) for horizon in horizons]
        totals: dict[str, list[int]] = defaultdict(lambda: [0] * len(horizons))
        for schedule in self._active:
            for index, count in enumerate(schedule.recurrence.counts(int(now * 1000), untils)):
                totals[schedule.queue][index] += count
        return totals

    def report(self, now: float) -> list[ScheduleReport]:
        entries = []
        for schedule in self._source.schedules:
            state = self._states.get(schedule.name, ScheduleState(0, 0, None, None))
            entries.append(
                ScheduleReport(
                    name=schedule.name,
                    last_run=time_text(state.last_due) if state.last_due else None,
                    last_job_id=state.last_job,
                    next_run=None
                    if schedule.suspend
                    else time_text(schedule.recurrence.after(int(now * 1000))),
                    skipped=state.skipped,
                    warning=schedule.warning,
                )
            )
        return entries + [
            ScheduleReport(name=name, problem=why) for name, why in self._source.problems.items()
        ]

    def _sync(self, now: float) -> None:
        self._generation = self._generation or now
        in_force, self._states = self._group.sync(self._generation)
        self._synced = now
        if not in_force and self._in_force is not False:
            log.warning(
                "Another timer has newer schedules, so this one fires none. "
                "If they belong to different apps, give each its own --schedule-group"
            )
        self._in_force = in_force
        if not in_force:
            self._next = {}
            return
        for schedule in self._active:
            if schedule.name not in self._next and (state := self._states.get(schedule.name)):
                self._next[schedule.name] = schedule.recurrence.after(state.cursor)
                log.info("Schedule %s is next due at %s", schedule.name, time_text(self._next[schedule.name]))

    def _fire_latest(self, schedule: Schedule, now_ms: int) -> None:
        # Even a run that is on time is a moment late.
        oldest = now_ms - 1000 * max(1, schedule.starting_deadline_seconds)
        due = schedule.recurrence.latest(max(self._next[schedule.name], oldest) - 1, now_ms)
        if due is not None:
            job = create_run(schedule, due, self._session.redis, self._serializer)
            outcome = self._group.fire(
                schedule.name, due, job, forbid_overlap=schedule.concurrency_policy == "Forbid"
            )
            if outcome == "fired":
                log.info("Schedule %s fired job %s", schedule.name, job.id, extra={"job_id": job.id})
            elif outcome == "skipped":
                log.warning(
                    "Schedule %s skipped %s: its last run is unfinished", schedule.name, time_text(due)
                )
        self._next[schedule.name] = schedule.recurrence.after(now_ms)
