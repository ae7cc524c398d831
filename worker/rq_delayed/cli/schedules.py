"""`rq-delayed schedules`, `schedule` and `run`."""

from collections.abc import Iterator
from pathlib import Path

import click

from rq_delayed.admin import schedules as admin
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.job_changes import change_schedule, fired
from rq_delayed.admin.schedules import STORED, ScheduleRow
from rq_delayed.cli.change_log import record, warn
from rq_delayed.cli.consent import require_consent, yes_option
from rq_delayed.cli.documents import local_time, print_json
from rq_delayed.cli.options import Setup, option, options
from rq_delayed.cli.tables import fact_lines, table
from rq_delayed.cli.triage_options import json_option, limit_option, with_inspector
from rq_delayed.errors import NoSuchScheduleError, RunSkippedError, ScheduleSuspendedError
from rq_delayed.logs.setup import printable
from rq_delayed.model.words import state
from rq_delayed.store.schedules.stored import Action
from rq_delayed.timer.schedules import sources
from rq_delayed.timer.schedules.declared import run_from_file

MOST_WARNINGS = 10

_whose = options(
    option(
        "--schedule-group",
        help="Look for the schedule only among those of the timers with this --schedule-group.",
    ),
    click.option(
        "--stored",
        is_flag=True,
        help="Look for the schedule only among those that your app has stored with set_schedule.",
    ),
    option("--resource", default="", hidden=True),  # in a timer's pod, this names its group
)


class _Skipped(click.ClickException):
    exit_code = 3


class _Suspended(click.ClickException):
    exit_code = 4


@click.command()
@click.option(
    "--prefix", default="", metavar="TEXT", help="List only schedules whose names start with this text."
)
@click.option("--queue", "-q", help="List only the schedules of this queue.")
@limit_option(default=1000)
@json_option
@with_inspector
def schedules(
    *, setup: Setup, inspector: Inspector, prefix: str, queue: str | None, limit: int, as_json: bool
) -> None:
    """List schedules, with their next and last runs.

    Those from a DelayedQueue resource or a file come first, and then those that your app has stored.
    """
    page = admin.list_schedules(inspector, prefix=prefix, queue=queue, most=limit)
    if as_json:
        print_json(page)
    elif not page.schedules:
        click.echo("No schedule matches." if prefix or queue else "There are no schedules.", err=True)
    else:
        heading = ["name", "group", "when", "function", "queue", "next", "last", "last_status", "ended"]
        click.echo(table([*heading, "skipped", "missed"], map(_cells, page.schedules)))
        doubts = [f"{row.name}: {doubt}" for row in page.schedules if (doubt := row.problem or row.warning)]
        for doubt in doubts[:MOST_WARNINGS]:
            click.echo(f"Warning: {printable(doubt)}", err=True)
        if doubts[MOST_WARNINGS:]:
            click.echo(f"Warning: and {len(doubts) - MOST_WARNINGS:,} more, which --json shows", err=True)
    if page.total > limit:
        click.echo(f"These are the first {limit:,} of {page.total:,}: use --prefix or --limit.", err=True)


@click.command()
@click.argument("name")
@click.option("--suspend", is_flag=True, help="Stop the schedule from firing until it is resumed.")
@click.option("--resume", is_flag=True, help="Let a suspended schedule fire again, from its next due time.")
@click.option("--delete", is_flag=True, help="Delete the schedule. Runs that have already fired go on.")
@_whose
@yes_option
@json_option
@with_inspector
def schedule(
    *,
    setup: Setup,
    inspector: Inspector,
    name: str,
    schedule_group: str | None,
    stored: bool,
    resource: str,
    yes: bool,
    as_json: bool,
    **flags: bool,
) -> None:
    """Show, suspend, resume or delete a schedule.

    You can change only one that your app has stored. For any other, edit its resource or its file.
    """
    every_action: list[Action] = ["suspend", "resume", "delete"]
    actions = [action for action in every_action if flags[action]]
    if len(actions) > 1:
        raise click.UsageError(f"--{actions[0]} and --{actions[1]} can't go together.")
    row = admin.find(inspector, name, STORED if stored else schedule_group, own_group=resource)
    if actions == ["delete"] and not row.group:
        require_consent(f"delete the schedule {name}", yes=yes)
    for action in actions:
        report = record(inspector.session, change_schedule(inspector, row, action))
        click.echo(f"{printable(report.what)}.", err=as_json)
        warn(report.caveat)
        if action == "delete":
            return
        row = admin.find(inspector, name, STORED)
    if as_json:
        print_json(row)
    else:
        click.echo("\n".join(_lines(row)))


@click.command()
@click.argument("name", metavar="SCHEDULE")
@option(
    "--schedules",
    "file",
    envvar="RQ_DELAYED_SCHEDULES",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Take the schedule from this file, so that no timer need be running.",
)
@_whose
@click.option("--ignore-suspend", is_flag=True, help="Fire the schedule even if it is suspended.")
@click.option("--quiet", is_flag=True, help="Print only the job's id.")
@with_inspector
def run(
    *,
    setup: Setup,
    inspector: Inspector,
    name: str,
    file: Path | None,
    schedule_group: str | None,
    stored: bool,
    resource: str,
    ignore_suspend: bool,
    quiet: bool,
) -> None:
    """Enqueue one extra run of a schedule now.

    The schedule's due times stay as they are. The exit status is 3 if the schedule forbids overlapping runs
    and its last run has not ended, and 4 if it is suspended.
    """
    try:
        if file and not stored:
            job_id, queue = run_from_file(
                inspector.session,
                sources.from_file(file),
                name,
                group=schedule_group or resource,
                serializer=setup.serializer,
                ignore_suspend=ignore_suspend,
            )
        else:
            row = admin.find(inspector, name, STORED if stored else schedule_group, own_group=resource)
            job_id, queue = admin.fire(inspector, row, ignore_suspend=ignore_suspend)
    except NoSuchScheduleError as error:
        raise click.ClickException(str(error)) from error
    except RunSkippedError as error:
        raise _Skipped(str(error)) from error
    except ScheduleSuspendedError as error:
        raise _Suspended(f"{error}: add --ignore-suspend to fire it all the same") from error
    click.echo(job_id if quiet else f"{job_id} is waiting on {printable(queue)}")
    report = record(inspector.session, fired(inspector.session, name, job_id, queue))
    if not quiet:
        warn(report.caveat)


def _next(row: ScheduleRow, most: int) -> str:
    times = ", ".join(map(local_time, row.next_runs[:most]))
    return "suspended" if row.is_suspended else "ended" if row.has_ended else times


def _cells(row: ScheduleRow) -> list[object]:
    cells = (row.name, row.group or "(stored)", row.when, row.function, row.queue, _next(row, 1))
    last = (row.last_run and local_time(row.last_run), state(row.last_status or row.last_outcome or ""))
    ended = row.last_status in (None, row.last_outcome) and row.last_ended and local_time(row.last_ended)
    return [cell or "-" for cell in (*cells, *last, ended, row.skipped, row.missed)]


def _lines(row: ScheduleRow) -> Iterator[str]:
    facts = {
        "Schedule": row.name,
        "Owner": f"the timers of the group {row.group}" if row.group else "the app, which has stored it",
        "When": row.when,
        "Start": row.start and local_time(row.start),
        "End": row.end and local_time(row.end),
        "Function": row.function,
        "Queue": row.queue,
        "Key": row.key,
        "Overlaps": row.concurrency_policy,
        "Next": _next(row, admin.NEXT_RUNS) or None,
        "Last run": row.last_run and local_time(row.last_run),
        "Last job": row.last_job and f"{row.last_job} ({state(row.last_status or 'no longer kept')})",
        "Last outcome": row.last_outcome,
        "Last ended": row.last_ended and local_time(row.last_ended),
        "Runs": f"{row.runs:,}" + (f" of {row.max_runs:,}" if row.max_runs else ""),
        "Skipped": f"{row.skipped:,}",
        "Missed": f"{row.missed:,}",
        "Problem": row.problem,
        "Warning": row.warning,
    }
    return fact_lines(facts)
