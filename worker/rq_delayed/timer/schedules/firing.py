"""Fires the schedules that are due, stored or declared. Timers share the work, earliest first."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from rq_delayed.model.plans import Plan, answer
from rq_delayed.model.recurrence import time_text
from rq_delayed.model.words import counted
from rq_delayed.store.schedules.firing import Fired, fire_due
from rq_delayed.store.schedules.planning import Plans, for_script
from rq_delayed.store.session import Session

if TYPE_CHECKING:
    from rq_delayed.timer.schedules.declared import Declared

log = logging.getLogger(__name__)

PLANNING_SECONDS = 0.01  # for one pass, so that delayed jobs don't wait for it
PLANS_LAST_SECONDS = 1
MOST_PLANS_UNASKED = 20  # in a burst, so few are sent ahead of the questions for them


class Firing:
    def __init__(
        self, session: Session, declared: "Declared | None", planner: Callable[[str, int], Plan] = answer
    ) -> None:
        self._session, self._declared, self._planner = session, declared, planner
        self._plans: dict[str, Mapping[str, object]] = {}  # kept only while more schedules are due
        self._planned_at = 0.0
        self._turns = 0

    def run_once(self, queues: Sequence[str], now: float, next_stored: int | None) -> float:
        """`now` is by Redis's clock. Returns the seconds until there is more to do.

        `next_stored` is when a stored schedule of `queues` is next due, in milliseconds.
        """
        declared = self._declared
        if declared:
            declared.keep_in_force(now)
        if (pause := _seconds_until(now, next_stored, declared.next_look if declared else None)) > 0:
            return pause
        if abs(now - self._planned_at) > PLANS_LAST_SECONDS:
            self._plans, self._planned_at = {}, now

        # A call is bounded, so the queues take turns at being first.
        self._turns += 1
        first = self._turns % max(1, len(queues))
        queues = [*queues[first:], *queues[:first]]
        unasked = dict(self._plans) if len(self._plans) <= MOST_PLANS_UNASKED else {}
        fired = self._fire(queues, unasked)
        if fired.questions:
            fired = self._fire(queues, unasked | self._answer(fired))
        if declared:
            declared.next_look = fired.next_declared
        if (pause := _seconds_until(max(now, fired.now / 1000), fired.next_stored, fired.next_declared)) > 0:
            self._plans.clear()
        return pause

    def _answer(self, fired: Fired) -> dict[str, Mapping[str, object]]:
        answers, until = {}, time.monotonic() + PLANNING_SECONDS
        for question in fired.questions:
            if question not in self._plans:
                self._plans[question] = for_script(self._planner(question, fired.now))
            answers[question] = self._plans[question]
            if time.monotonic() > until:
                break
        return answers

    def _fire(self, queues: Sequence[str], plans: Plans) -> Fired:
        group = self._declared.identity if self._declared else {}
        fired = fire_due(self._session, queues, plans, group)
        _log(fired)
        return fired


def _seconds_until(now: float, *times: int | None) -> float:
    return min(filter(None, times), default=math.inf) / 1000 - now


def _log(fired: Fired) -> None:
    for note in fired.notes:
        if note.problem:
            log.error("Schedule %s can't fire from this timer: %s", note.name, note.problem)
        if note.missed:
            log.warning("Schedule %s missed %s", note.name, counted(note.missed, "run"))
        if note.skipped:
            due = time_text(note.skipped)
            log.warning("Schedule %s skipped %s: its last run is unfinished", note.name, due)
        if note.job:
            log.info("Schedule %s fired job %s", note.name, note.job, extra={"job_id": note.job})
    if others := fired.fired - sum(bool(note.job) for note in fired.notes):
        log.debug("Stored schedules fired %s", counted(others, "job"))
