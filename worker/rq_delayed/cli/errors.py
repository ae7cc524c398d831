"""`rq-delayed errors`."""

from functools import partial
from typing import Any

import click

from rq_delayed.admin.error_groups import ErrorGroup, read_error_groups
from rq_delayed.admin.inspection import Inspector
from rq_delayed.cli.documents import local_time, print_json
from rq_delayed.cli.options import Setup
from rq_delayed.cli.progress import with_progress
from rq_delayed.cli.triage_options import (
    FilterOptions,
    group_filters,
    json_option,
    warn_of_unknown_queues,
    with_inspector,
)
from rq_delayed.logs.setup import printable


@click.command()
@group_filters
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    help="Show at most this many groups. This does not limit --json.",
)
@json_option
@with_inspector
def errors(*, setup: Setup, inspector: Inspector, limit: int, as_json: bool, **filters: Any) -> None:
    """Show failed jobs, grouped by their error.

    The largest group comes first. If you give filters, only the jobs that match are counted.
    """
    wanted = FilterOptions(**filters).as_filter(setup, ["failed"])
    found = read_error_groups(inspector, wanted, watch=partial(with_progress, "Searching"))
    if as_json:
        print_json(found)
        return
    warn_of_unknown_queues(inspector, wanted)
    for group in found.groups[:limit]:
        click.echo(_describe(group))
    summary = found.summary if found.groups else "No groups of failed jobs"
    if len(found.groups) > limit:
        summary += f", of which {limit} are shown: raise --limit for more"
    click.echo(" ".join([f"{summary}.", *found.doubts]), err=True)
    if any(group.count > group.replaced for group in found.groups):
        also = " and the same filters" if FilterOptions(**filters).given else ""
        click.echo(f"Next: `show` a job, or give --group{also} to `jobs`, `requeue` or `delete`.", err=True)


def _describe(group: ErrorGroup) -> str:
    first, last = (local_time(time.replace(microsecond=0)) for time in (group.first_seen, group.last_seen))
    version = f", with version {printable(group.first_version)}" if group.first_version else ""
    facts = {
        "error": group.state == "failed" and printable(group.last_error),
        "raised in": printable(group.raised_in),
        "first": f"{first}{version}",
        "last": f"{last}, job {printable(group.last_job)}",
        "group": f"{group.id}, on {', '.join(map(printable, group.queues))}",
    }
    lines = [f"    {name:<10} {value}" for name, value in facts.items() if value]
    return "\n".join([f"{group.count:,}  {printable(group.kind)} in {printable(group.function)}", *lines, ""])
