"""`rq-delayed run`."""

import os
from pathlib import Path

import click

from rq_delayed.cli.options import Setup, option, with_session
from rq_delayed.cli.timer import SCHEDULES_VARIABLE
from rq_delayed.logs import printable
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
    help="The timer's file. Not needed in a timer's pod.",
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
    if schedules:
        source = sources.from_file(schedules)
    elif from_operator := os.environ.get(SCHEDULES_VARIABLE):
        source = sources.from_operator(from_operator)
    else:
        raise click.UsageError("give --schedules FILE, or run this in a timer's pod.")
    try:
        job = run_now(
            session,
            source,
            schedule,
            group=schedule_group or resource or "default",
            serializer=setup.serializer,
            ignore_suspend=ignore_suspend,
        )
    except RunSkippedError as error:
        raise _Skipped(str(error)) from error
    except ScheduleSuspendedError as error:
        raise _Suspended(f"{error}: add --ignore-suspend to fire it all the same") from error
    click.echo(job.id if quiet else f"{job.id} is queued on {printable(job.origin)}")
