"""Fires schedules: those that are due, or one because a person asks for it."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from redis import Redis

from rq_delayed.errors import NoSuchScheduleError, RunSkippedError, ScheduleSuspendedError, SetupError
from rq_delayed.store import scripts
from rq_delayed.store.jobs.receipts import run_once
from rq_delayed.store.replies import read_reply
from rq_delayed.store.schedules.planning import Asking, Plans, due_time
from rq_delayed.store.session import Session

# Redis serves nobody else while a script runs. This many take a few milliseconds.
FIRE_BATCH = 200


@dataclass(frozen=True)
class Note:
    """What has become of one schedule."""

    name: str
    job: str | None
    skipped: int | None  # the due time
    missed: int
    problem: str | None


@dataclass(frozen=True, kw_only=True)
class Fired(Asking):
    fired: int
    notes: list[Note]
    next_stored: int | None
    next_declared: int | None


@dataclass(frozen=True)
class _Run:
    answer: str
    job: str
    queue: str
    problem: str


def fire_due(session: Session, queues: Sequence[str], plans: Plans, group: Mapping[str, str]) -> Fired:
    """`group` has the name and the digest of the timer's own schedules, or nothing."""
    return session.ask(
        Fired, "schedules.fire", queues=queues, limit=FIRE_BATCH, plans=plans, seed=_seed(), **group
    )


def fire_by_hand(
    redis: Redis,
    name: str,
    group: str | None = None,
    *,
    ignore_suspend: bool = False,
    file: Mapping[str, object] | None = None,
) -> tuple[str, str]:
    """Returns the job's id and its queue. run.lua describes `file`."""
    seconds, microseconds = scripts.test_clock or redis.time()
    args = {"name": name, "group": group, "file": file, "ignore_suspend": ignore_suspend}
    time = {"time": due_time(seconds * 1000 + microseconds // 1000), "seed": _seed()}
    run = read_reply(
        _Run, run_once(redis, "schedules.run", {key: each for key, each in args.items() if each} | time)
    )
    if run.answer == "fired":
        return run.job, run.queue
    unknown = (
        f"no timer has had the schedule {name!r} in the group {group!r}: "
        "start one with it, or name the timer's group"
    )
    raise {
        "skipped": RunSkippedError(
            f"schedule {name!r} forbids overlaps, and its run {run.job} is unfinished"
        ),
        "suspended": ScheduleSuspendedError(f"schedule {name!r} is suspended"),
        "unknown": SetupError(unknown) if group else NoSuchScheduleError(name),
        "problem": SetupError(f"schedule {name!r} is left out: {run.problem}"),
        "no_timer": SetupError(f"no running timer has the schedule {name!r}, so nothing has run"),
        "differs": SetupError(
            f"these schedules differ from those in force in the group {group!r}: "
            "use the ones that its newest timer has"
        ),
    }[run.answer]


def _seed() -> int:
    return secrets.randbelow(2**31 - FIRE_BATCH)
