"""The schedules that timers have listed in Redis."""

from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from rq_delayed.admin.inspection import Inspector, moment
from rq_delayed.errors import SetupError
from rq_delayed.store.schedules import board as schedule_board
from rq_delayed.store.schedules.board import ListedSchedules
from rq_delayed.timer.schedules.by_hand import RunSkippedError, ScheduleSuspendedError
from rq_delayed.timer.schedules.schedule import recurrence_of

NEXT_RUNS = 3


@dataclass(frozen=True, kw_only=True)
class ScheduleRow:
    name: str
    group: str
    when: str | None
    function: str | None
    queue: str | None
    is_suspended: bool
    concurrency_policy: str | None
    next_runs: list[datetime]
    last_run: datetime | None
    last_job: str | None
    last_status: str | None  # None once that job is gone
    skipped: int
    problem: str | None  # why it doesn't fire
    warning: str | None


def list_schedules(inspector: Inspector) -> list[ScheduleRow]:
    listings = schedule_board.read_listings(inspector.redis)
    return [_row(inspector, listing, entry) for listing in listings for entry in listing.schedules]


def fire(
    inspector: Inspector, name: str, group: str | None, *, ignore_suspend: bool = False
) -> tuple[str, str]:
    """Has a timer fire one run, as only that has the arguments and the serializer. Returns its id and queue.

    Raises as `by_hand.run_now` does.
    """
    listings = [each for each in schedule_board.read_listings(inspector.redis) if group in (None, each.group)]
    groups = [each.group for each in listings if any(entry["name"] == name for entry in each.schedules)]
    if not groups:
        names = sorted({entry["name"] for each in listings for entry in each.schedules})
        known = f"the schedules are {', '.join(names)}" if names else "no timer has listed any"
        raise SetupError(f"no schedule is named {name!r}: {known}")
    if len(groups) > 1:
        raise SetupError(f"the groups {', '.join(map(repr, groups))} each have a schedule {name!r}: name one")
    answer = schedule_board.place_order(
        inspector.redis, groups[0], {"name": name, "ignore_suspend": ignore_suspend}
    )
    if answer is None:
        raise SetupError(f"no timer with the schedule {name!r} answers, so nothing has run")
    refusals = {"skipped": RunSkippedError, "suspended": ScheduleSuspendedError, "refusal": SetupError}
    for word, error in refusals.items():
        if word in answer:
            raise error(answer[word])
    return answer["job"], answer["queue"]


def _row(inspector: Inspector, listing: ListedSchedules, entry: dict[str, Any]) -> ScheduleRow:
    state, problem, when = listing.states.get(entry["name"]), entry.get("problem"), None
    next_runs: list[datetime] = []
    if not problem:
        cron, every, zone = entry["cron"], entry["every"], entry["time_zone"]
        when = f"every {every}" if cron is None else f"{cron} in {zone}"
        if not listing.has_timer:
            problem = "no running timer has it"
        elif not entry["suspend"]:
            due = recurrence_of(cron, every, ZoneInfo(zone)).all_after(int(inspector.now * 1000))
            next_runs = [moment(each / 1000) for each in islice(due, NEXT_RUNS)]
    last = inspector.locate(state.last_job) if state and state.last_job else None
    return ScheduleRow(
        name=entry["name"],
        group=listing.group,
        when=when,
        function=entry.get("func"),
        queue=entry.get("queue"),
        is_suspended=bool(entry.get("suspend")),
        concurrency_policy=entry.get("concurrency_policy"),
        next_runs=next_runs,
        last_run=moment(state.last_due / 1000) if state and state.last_due else None,
        last_job=state.last_job if state else None,
        last_status=last and last[2],
        skipped=state.skipped if state else 0,
        problem=problem,
        warning=entry.get("warning"),
    )
