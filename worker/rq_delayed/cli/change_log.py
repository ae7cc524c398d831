"""`rq-delayed changes`, and how a command adds to them."""

import click

from rq_delayed.admin.change_log import ChangeLog, Report, list_changes
from rq_delayed.cli.documents import local_time, print_json, with_local_times
from rq_delayed.cli.options import Setup, with_session
from rq_delayed.cli.tables import table
from rq_delayed.cli.triage_options import json_option, limit_option
from rq_delayed.logs.setup import printable
from rq_delayed.store.session import Session


@click.command()
@limit_option(default=50)
@json_option
@with_session
def changes(*, setup: Setup, session: Session, limit: int, as_json: bool) -> None:
    """List who has changed what, the newest first.

    It covers the changes that were made in the console or on the command line.
    """
    entries, total = list_changes(session, 0, limit)
    if as_json:
        print_json({"changes": entries, "total": total})
    elif not entries:
        click.echo("There are no recent changes.", err=True)
    else:
        rows = (
            [
                local_time(each.time),
                each.who,
                each.via,
                *map(with_local_times, (each.what, each.before or "-")),
            ]
            for each in entries
        )
        click.echo(table(["when", "who", "via", "what", "before"], rows))
    if total > limit:
        click.echo(f"These are the newest {limit:,} of {total:,}: for more, use --limit.", err=True)


def record(session: Session, report: Report) -> Report:
    ChangeLog.of_command_line(session).record(report)
    return report


def warn(caveat: str) -> None:
    if caveat:
        click.echo(f"Warning: {printable(caveat[0].lower() + caveat[1:])}", err=True)
