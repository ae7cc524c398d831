"""The schedules of a resource or a file. Their timers copy them to Redis, to fire as stored ones do."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence

from rq import Callback, Queue, Retry
from rq.serializers import Serializer

from rq_delayed.errors import ScheduleSuspendedError, SetupError
from rq_delayed.model.plans import Bounds
from rq_delayed.model.recurrence import time_text
from rq_delayed.rq_adapter.templates import template_of
from rq_delayed.store.schedules import groups
from rq_delayed.store.schedules.firing import fire_by_hand
from rq_delayed.store.schedules.records import Definition, State, given
from rq_delayed.store.session import Session
from rq_delayed.system.loading import load_serializer
from rq_delayed.timer.schedules.schedule import Schedule
from rq_delayed.timer.schedules.sources import ScheduleSet
from rq_delayed_protocol.load import ScheduleReport

log = logging.getLogger(__name__)

SYNC_SECONDS = 0.5
FARTHEST_SECONDS = 31 * 86400  # that firings are counted ahead, since each day takes work


class Declared:
    def __init__(
        self,
        session: Session,
        source: ScheduleSet,
        *,
        group: str | None,
        generation: float | None,
        serializer: Serializer | str | None,
    ) -> None:
        """Without a `group`, it finds this app's. Without a `generation`, the last to start is the newest."""
        self._session, self._source, self._generation = session, source, generation
        self._named_group, self._digest = group, source.digest
        self._entries = _entries_of(source, session, serializer)
        self._active = [schedule for schedule in source.schedules if not schedule.suspend]
        self._in_force: bool | None = None
        self._states: dict[str, State] = {}
        self._synced = -math.inf
        self.identity: dict[str, str] = {}
        """Its group and its digest, while it is in force."""
        self.next_look: int | None = None
        for name, problem in source.problems.items():
            log.error("Schedule %r is left out: %s", name, problem)
        if source.warning:
            log.warning("%s", source.warning)
        for schedule in source.schedules:
            if schedule.warning:
                log.warning("Check schedule %r: %s", schedule.name, schedule.warning)

    def keep_in_force(self, now: float) -> None:
        if abs(now - self._synced) < SYNC_SECONDS:
            return
        self._generation = self._generation or now
        synced = self._sync(self.identity.get("group"))
        if self._in_force and not (synced.is_in_force or self._named_group):
            synced = self._sync(None)  # another app may have started in this group at the same moment
        self._states, self.next_look, self._synced = synced.states_by_name, synced.next, now
        if not synced.is_in_force and self._in_force is not False:
            log.warning(
                "Another timer has newer schedules, so this one fires none. "
                "If they belong to different apps, give each its own --schedule-group"
            )
        for schedule in self._active if synced.is_in_force and not self._in_force else ():
            due = schedule.recurrence.after(self._states[schedule.name].cursor)
            log.info("Schedule %s is next due at %s", schedule.name, time_text(due))
        self._in_force = synced.is_in_force

    def due_within(self, now: float, horizons: Sequence[float]) -> dict[str, list[int]]:
        """The firings on each queue that fall due within each horizon."""
        untils = [int((now + min(horizon, FARTHEST_SECONDS)) * 1000) for horizon in horizons]
        totals: dict[str, list[int]] = defaultdict(lambda: [0] * len(horizons))
        for schedule in self._active:
            for index, count in enumerate(schedule.recurrence.counts(int(now * 1000), untils)):
                totals[schedule.queue][index] += count
        return totals

    def report(self, now: float) -> list[ScheduleReport]:
        entries = []
        for schedule in self._source.schedules:
            state = self._states.get(schedule.name, State())
            entries.append(
                ScheduleReport(
                    name=schedule.name,
                    last_run=time_text(state.last_due) if state.last_due else None,
                    last_job_id=state.last_job,
                    last_outcome=state.outcome,
                    next_run=None
                    if schedule.suspend
                    else time_text(schedule.recurrence.after(int(now * 1000))),
                    skipped=state.skipped,
                    missed=state.missed,
                    warning=schedule.warning,
                )
            )
        return entries + [
            ScheduleReport(name=name, problem=why) for name, why in self._source.problems.items()
        ]

    def _sync(self, group: str | None) -> groups.Synced:
        has_sent = bool(group)
        group = group or self._named_group
        group = group or groups.choose_group(self._session.redis, self._entries, self._source.file)
        identity = {"group": group, "digest": self._digest}
        synced = groups.sync(
            self._session, {**identity, "generation": self._generation}, self._entries, has_sent=has_sent
        )
        self.identity = identity if synced.is_in_force else {}
        return synced


def run_from_file(
    session: Session,
    source: ScheduleSet,
    name: str,
    *,
    group: str | None,
    serializer: Serializer | str | None,
    ignore_suspend: bool = False,
) -> tuple[str, str]:
    """`fire_by_hand` with no need of a live timer."""
    entries = {each.name: each for each in _entries_of(source, session, serializer or source.serializer)}
    if not (entry := entries.get(name)):
        known = f"the schedules are {', '.join(entries)}" if entries else "there are none"
        raise SetupError(f"no schedule is named {name!r}: {known}")
    if entry.definition.problem:
        raise SetupError(f"schedule {name!r} is left out: {entry.definition.problem}")
    if entry.suspended and not ignore_suspend:
        raise ScheduleSuspendedError(f"schedule {name!r} is suspended")
    group = group or groups.choose_group(session.redis, list(entries.values()), source.file)
    file = {"digest": entry.digest, "set_digest": source.digest, "definition": given(entry.definition)}
    return fire_by_hand(session.redis, name, group, ignore_suspend=ignore_suspend, file=file)


def _entries_of(
    source: ScheduleSet, session: Session, serializer: Serializer | str | None
) -> list[groups.Entry]:
    loaded = load_serializer(serializer)
    return [
        groups.Entry(
            name=each.name,
            definition=_definition(each, Queue(each.queue, connection=session.redis, serializer=loaded)),
            rule=each.recurrence.rule,
            digest=each.cursor_digest,
            suspended=each.suspend,
            file=source.file,
        )
        for each in source.schedules
    ] + [groups.Entry(name=name, definition=Definition(problem=why)) for name, why in source.problems.items()]


def _definition(schedule: Schedule, queue: Queue) -> Definition:
    """Nothing that the schedule names is imported."""
    retry = schedule.retry
    job = queue.create_job(
        schedule.func,
        schedule.args,
        schedule.kwargs,
        timeout=schedule.timeout_seconds,
        result_ttl=schedule.result_ttl_seconds,
        failure_ttl=schedule.failure_ttl_seconds,
        description=schedule.description,
        meta=schedule.meta,
        retry=Retry(retry.max, retry.interval_seconds or 0) if retry else None,
        on_success=_callback(schedule.on_success),
        on_failure=_callback(schedule.on_failure),
        on_stopped=_callback(schedule.on_stopped),
    )
    return Definition(
        bounds=str(Bounds(schedule.starting_deadline_seconds)),
        forbids_overlap=schedule.concurrency_policy == "Forbid",
        every=None if schedule.every is None else str(schedule.every),
        warning=schedule.warning,
        **template_of(job, schedule.name, has_fractions=schedule.recurrence.has_fractions),
    )


def _callback(path: str | None) -> Callback | None:
    return Callback(path) if path else None
