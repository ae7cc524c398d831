"""Changes jobs, schedules and batches, and says what came of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from redis import RedisError

from rq_delayed.admin import flows, schedules
from rq_delayed.admin.batches import BatchRow
from rq_delayed.admin.change_log import ChangeLog, Report
from rq_delayed.admin.changes import Action, Selection
from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.schedules import ScheduleRow
from rq_delayed.admin.workers import list_workers
from rq_delayed.model import keys
from rq_delayed.model.text import raw
from rq_delayed.model.words import counted, duration, moment
from rq_delayed.store.batches import batches
from rq_delayed.store.dependents.stranded import find_stranded
from rq_delayed.store.health.roster import serving
from rq_delayed.store.jobs import scheduling
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.schedules import stored
from rq_delayed.store.session import Session

MOST_NAMED = 10
_SCHEDULE_VERBS = {"suspend": "Suspended", "resume": "Resumed", "delete": "Deleted"}


def hindrance(session: Session, queues: Iterable[str]) -> str:
    """Why a job that is now on one of these queues would not start."""
    with suppress(RedisError):  # the change has been made, and must be reported as such
        load = read_load(session, list(dict.fromkeys(queues))[:MOST_NAMED])
        if load.suspended:
            return "All workers are suspended, so no job starts until `rq resume`"
        workers = list_workers(Inspector(session))
        for name, queue in load.queues.items():
            if queue.flow and queue.flow.held_by in ("paused", "snoozed"):
                return f"The queue {name} is {flows.describe_pause(queue.flow)}, so its jobs wait"
            if not serving(workers, name):
                return f"No worker serves the queue {name} now, so its jobs wait for one"
    return ""


def describe_stranded(ids: Sequence[str]) -> str:
    """For the question before a change, and for its result. It is empty if the change strands no job."""
    if not ids:
        return ""
    jobs = counted(len(ids), "dependent job")
    return f"This leaves {jobs} stranded (see `rq-delayed cancel --stranded`): {_some(ids)}"


def still_stranded(session: Session, expected: Sequence[str], *, took_all: bool) -> list[str]:
    """Of the jobs that a change was expected to strand. A parent that it left alone may yet finish."""
    if not took_all:
        with suppress(RedisError):  # the change has been made, and must be reported as such
            return list(find_stranded(session, expected))
    return list(expected)


class JobsChange:
    """A change of selected jobs. It is recorded as it begins too, since its process may end halfway."""

    def __init__(self, changes: ChangeLog, action: Action) -> None:
        self._changes, self._action = changes, action
        self.dealt_with = self.changed = 0
        self.caveat = ""

    @property
    def result(self) -> str:
        jobs, moved_on = counted(self.changed, "job"), self.dealt_with - self.changed
        is_early = self._action is Action.RUN  # a worker has yet to start them
        said = f"Queued {jobs} early" if is_early else f"{self._action.done.capitalize()} {jobs}"
        return said + (f", and left alone {moved_on:,} that had changed or gone" if moved_on else "")

    def carry_out(self, selection: Selection, subject: str, drive: Callable[[Iterator[int]], object]) -> None:
        """`drive` takes the steps, each of which gives how many jobs it has dealt with. It may stop early."""
        if not (size := selection.size):
            return
        places = selection.counts.most_common()
        before = _some([f"{count:,} {state} on {queue}" for (state, queue), count in places])
        began = f"Began to {self._action.verb} {counted(size, 'job')} ({subject})"
        entry = self._changes.record(Report(began, before))
        try:
            drive(self._steps(selection))
        finally:
            left = f", and stopped with {size - self.dealt_with:,} to go" if self.dealt_with < size else ""
            self._changes.record(Report(f"{self.result}{left} ({subject})", before), replaces=entry)
        if self.changed and self._action in (Action.RUN, Action.REQUEUE):
            self.caveat = hindrance(self._changes.session, (queue for (_, queue), _ in places))

    def _steps(self, selection: Selection) -> Iterator[int]:
        for dealt_with, changed in selection.change(self._changes.session, self._action):
            self.dealt_with, self.changed = self.dealt_with + dealt_with, self.changed + changed
            yield dealt_with


def subject_of(chosen: JobFilter | Sequence[str], group_name: str = "") -> str:
    """Of a filter or of ids. Text that was searched for is left out, as it may be a job's argument."""
    if not isinstance(chosen, JobFilter):
        return _some(chosen)
    shown = {
        name: "…" if name in ("text", "error") else _some(value) if isinstance(value, list | tuple) else value
        for name, value in vars(chosen).items()
        if value and name in JobFilter.__annotations__
    }
    if chosen.group:
        shown["group"] = group_name
    if chosen.since:
        shown["since"] = duration(chosen.since.total_seconds())
    words = {"since": "within", "states": "state", "queues": "queue"}
    return ", ".join(
        name if value is True else f"{words.get(name, name)} {value}" for name, value in shown.items()
    )


def move(session: Session, job_id: str, due: datetime) -> Report:
    """Raises as `reschedule` does."""
    inspector = Inspector(session)
    queue, state, _ = inspector.locate(job_id) or ("", "", "")
    score = inspector.redis.zscore(raw(keys.scheduled(queue)), raw(job_id))
    before = state if score is None else f"due at {moment(scheduling.due_of(score))}"
    scheduling.reschedule(session.redis, job_id, due)
    caveat = "It also waits for its parents" if state == "deferred" else hindrance(session, [queue])
    return Report(f"Moved job {job_id} to {moment(due)}", before, caveat)


def fired(session: Session, name: str, job_id: str, queue: str) -> Report:
    said = f"Queued a run of the schedule {name} on {queue}, as job {job_id}"
    return Report(said, caveat=hindrance(session, [queue]))


def change_schedule(inspector: Inspector, schedule: ScheduleRow, action: stored.Action) -> Report:
    schedules.change(inspector, schedule, action)
    said = f"{_SCHEDULE_VERBS[action]} the schedule {schedule.name}"
    if action == "delete":
        return Report(said, f"{schedule.function} on {schedule.queue}, {schedule.when}")
    if schedule.is_suspended == (action == "suspend"):
        was = "already suspended" if schedule.is_suspended else "not suspended"
        return Report.unchanged(f"the schedule {schedule.name} was {was}")
    caveat = ""
    if action == "resume":
        now = schedules.find(inspector, schedule.name, schedules.STORED)
        reason = "it has ended" if now.has_ended else now.problem
        caveat = f"It won't fire: {reason}" if reason else ""
    return Report(said, "suspended" if schedule.is_suspended else "not suspended", caveat)


def mark_canceled(session: Session, batch: BatchRow) -> Report:
    if not batches.mark(session, batch.id, "canceled"):
        return Report.unchanged(f"the batch {batch.id} has expired")
    if batch.state in ("canceling", "canceled"):
        return Report.unchanged(f"the batch {batch.id} was already canceled")
    before = f"{batch.state}, with {counted(batch.counts.pending, 'pending member')}"
    return Report(f"Canceled the batch {batch.id}", before)


def stranded_by_canceling(session: Session, batch: BatchRow) -> list[str]:
    """The jobs outside the batch that wait for a member that has not started."""
    unstarted = Selection()
    for members in batches.scan(session, batch.id, "pending"):
        unstarted.add("deferred", "", [each.id for each in members if each.status == "deferred"])
        unstarted.add(
            "waiting", "", [each.id for each in members if each.status not in ("deferred", "started")]
        )
    return unstarted.stranded_by(session, Action.CANCEL)


def cancel_batch(session: Session, batch: BatchRow) -> Report:
    expected = stranded_by_canceling(session, batch)
    marked, count = mark_canceled(session, batch), batches.cancel_members(session, batch.id)
    if not (marked.has_changed or count):
        return marked
    took_all = count >= batch.counts.pending
    stranded = describe_stranded(still_stranded(session, expected, took_all=took_all))
    caveat = ". ".join(filter(None, ("" if took_all else "Members that have started go on", stranded)))
    return Report(f"Canceled the batch {batch.id}, and {counted(count, 'job')} of it", marked.before, caveat)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + ", …" * (len(names) > MOST_NAMED)
