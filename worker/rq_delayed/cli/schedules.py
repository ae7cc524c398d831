"""`rq-delayed schedules`."""

import click

from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.schedules import ScheduleRow, list_schedules
from rq_delayed.cli.documents import local_time, print_json
from rq_delayed.cli.options import Setup
from rq_delayed.cli.tables import table
from rq_delayed.cli.triage_options import json_option, with_inspector
from rq_delayed.logs.setup import printable


@click.command()
@json_option
@with_inspector
def schedules(*, setup: Setup, inspector: Inspector, as_json: bool) -> None:
    """List the timers' recurring schedules, with their next and last runs."""
    rows = list_schedules(inspector)
    if as_json:
        print_json({"schedules": rows})
    elif not rows:
        click.echo("No timer has listed a schedule.", err=True)
    else:
        heading = ["name", "group", "when", "function", "queue", "next", "last", "last_status", "skipped"]
        click.echo(table(heading, map(_cells, rows)))
        for row in rows:
            if doubt := row.problem or row.warning:
                click.echo(f"Warning: {printable(f'{row.name}: {doubt}')}", err=True)


def _cells(row: ScheduleRow) -> list[object]:
    next_run = "suspended" if row.is_suspended else row.next_runs and local_time(row.next_runs[0])
    cells = (row.name, row.group, row.when, row.function, row.queue, next_run)
    return [
        cell or "-"
        for cell in (*cells, row.last_run and local_time(row.last_run), row.last_status, row.skipped)
    ]
