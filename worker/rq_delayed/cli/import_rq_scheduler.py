"""`rq-delayed import-rq-scheduler`."""

import click

from rq_delayed.admin.change_log import Report
from rq_delayed.admin.rq_scheduler import local_zone, take_over
from rq_delayed.cli.change_log import record
from rq_delayed.cli.documents import local_time
from rq_delayed.cli.options import Setup, with_session
from rq_delayed.logs.setup import printable
from rq_delayed.model.recurrence import zone_named
from rq_delayed.model.words import counted
from rq_delayed.store.session import Session


@click.command("import-rq-scheduler")
@click.option("--dry-run", is_flag=True, help="Only say what would become of each job.")
@click.option(
    "--time-zone",
    metavar="ZONE",
    help="The time zone of the machine that rqscheduler ran on. The default is this machine's.",
)
@with_session
def import_rq_scheduler(*, setup: Setup, session: Session, dry_run: bool, time_zone: str | None) -> None:
    """Take over the jobs of the package rq-scheduler.

    Single jobs become delayed jobs, and recurring ones become schedules. Run it in your app's image, because
    it unpickles the jobs. It is safe to repeat, and exits with 1 if it had to leave a job.
    """
    try:
        zone = zone_named(time_zone or local_zone()).key
    except ValueError as error:
        raise click.UsageError(str(error).replace("timeZone", "the zone") + ", as --time-zone.") from None
    taken = left = 0
    for each in take_over(session, zone=zone, dry_run=dry_run):
        if each.is_taken:
            click.echo(printable(f"{each.id}: {each.story}, next due {local_time(each.due)}"))
        else:
            click.echo(printable(f"Left {each.id}: {each.story}"), err=True)
        taken, left = taken + each.is_taken, left + (not each.is_taken)
    click.echo(f"{'Would take' if dry_run else 'Took'} {counted(taken, 'job')} from rq-scheduler.")
    if taken and not dry_run:
        record(session, Report(f"Took {counted(taken, 'job')} from rq-scheduler"))
    if left:
        raise click.ClickException(f"{counted(left, 'job')} can't be taken, and still need rqscheduler")
