"""`rq-delayed run`."""

from pathlib import Path
from typing import Any

import click

from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.schedules import fire
from rq_delayed.cli.options import Setup, option, with_session
from rq_delayed.logs.setup import printable
from rq_delayed.store.session import Session
from rq_delayed.timer.schedules import sources
from rq_delayed.timer.schedules.by_hand import RunSkippedError, ScheduleSuspendedError, run_now


class _Skipped(click.ClickException):
    exit_code = 3


class _Suspended(click.ClickException):
    exit_code = 4


@click.command()
@click.argument("schedule")
@option(
    "--schedules",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Take the schedule from this file, and need no running timer.",
)
@option("--schedule-group", help="The timer's group, if it has one.")
@option("--resource", default="", hidden=True)  # in a timer's pod, this names the group
@click.option("--ignore-suspend", is_flag=True, help="Fire it even if it is suspended.")
@click.option("--quiet", is_flag=True, help="Print only the job's id.")
@with_session
def run(
    *,
    setup: Setup,
    session: Session,
    schedule: str,
    schedules: Path | None,
    schedule_group: str | None,
    resource: str,
    ignore_suspend: bool,
    quiet: bool,
) -> None:
    """Fire one run of SCHEDULE now, under its concurrencyPolicy. Its due times stay as they are.

    Exits with 3 if Forbid skips the run, and with 4 if the schedule is suspended.
    """
    group = schedule_group or resource or None
    try:
        if schedules:
            source = sources.from_file(schedules)
            options: dict[str, Any] = {"serializer": setup.serializer, "ignore_suspend": ignore_suspend}
            job = run_now(session, source, schedule, group=group or "default", **options)
            job_id, queue = job.id, job.origin
        else:
            job_id, queue = fire(Inspector(session), schedule, group, ignore_suspend=ignore_suspend)
    except RunSkippedError as error:
        raise _Skipped(str(error)) from error
    except ScheduleSuspendedError as error:
        raise _Suspended(f"{error}: add --ignore-suspend to fire it all the same") from error
    click.echo(job_id if quiet else f"{job_id} is queued on {printable(queue)}")
