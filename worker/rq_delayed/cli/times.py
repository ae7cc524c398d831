"""`--in` and `--at`, and how a time is shown."""

import functools
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from rq_delayed.cli.consent import require_consent, yes_option
from rq_delayed.cli.options import explained
from rq_delayed.model.times import has_passed, parse_distance, parse_time
from rq_delayed.model.words import distance


def show_time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


def show_due(due: datetime) -> str:
    now = datetime.now(UTC).timestamp()
    away = distance(due, now) if due.timestamp() - now > -0.5 else "in the past, so at once"
    return f"{show_time(due)} ({away})"


def with_due(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `--in`, `--at` and `--yes`, and passes on `due`, which is None if neither is given."""

    @click.option(
        "--in",
        "--schedule-in",
        "delay",
        type=explained(parse_distance),
        metavar="DURATION",
        help="Run the job after this delay, such as 90s or 1h30m.",
    )
    @click.option(
        "--at",
        "--schedule-at",
        type=explained(parse_time),
        metavar="TIME",
        help="Run the job at this time, such as 2027-01-05T09:00+01:00, or now. Without Z or an offset, it "
        "is local time.",
    )
    @yes_option
    @functools.wraps(command)
    def run(*, delay: timedelta | None, at: datetime | None, yes: bool, **others: Any) -> Any:
        if delay is not None and at:
            raise click.UsageError("Give --in or --at, not both.")
        if at and has_passed(at):
            require_consent(f"run the job at once, since {show_time(at)} has passed", yes=yes)
        return command(due=at if delay is None else (datetime.now(UTC) + delay).astimezone(), **others)

    return run
