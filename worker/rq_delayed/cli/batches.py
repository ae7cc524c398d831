"""`rq-delayed batches`, and what `show` says of a batch."""

from collections.abc import Iterator

import click

from rq_delayed.admin.batches import BatchDetails, BatchRow, list_batches
from rq_delayed.admin.inspection import Inspector
from rq_delayed.cli.documents import local_time, print_json
from rq_delayed.cli.options import Setup
from rq_delayed.cli.tables import fact_lines, table
from rq_delayed.cli.triage_options import json_option, limit_option, with_inspector
from rq_delayed.logs.setup import printable
from rq_delayed.model import words


@click.command()
@limit_option(default=50)
@json_option
@with_inspector
def batches(*, setup: Setup, inspector: Inspector, limit: int, as_json: bool) -> None:
    """List batches, the newest first.

    `rq-delayed show ID` tells more about one.
    """
    rows, total = list_batches(inspector, 0, limit)
    if as_json:
        print_json({"batches": rows, "total": total})
    elif not rows:
        click.echo("There are no batches.", err=True)
    else:
        heading = ["id", "state", "created", *vars(rows[0].counts), "description"]
        click.echo(table(heading, map(_cells, rows)))
    if total > limit:
        click.echo(f"These are the newest {limit:,} of {total:,}: for more, use --limit.", err=True)


def _cells(row: BatchRow) -> list[object]:
    counts = vars(row.counts).values()
    return [
        row.id,
        row.state,
        local_time(row.created_at),
        *map("{:,}".format, counts),
        row.description or "-",
    ]


def batch_lines(details: BatchDetails) -> Iterator[str]:
    batch = details.batch
    callbacks: dict[str | None, str] = {
        each: f"{each} ({words.state(state)})" for each, state in details.callbacks.items()
    }
    yield from fact_lines(
        {
            "Batch": batch.id,
            "Description": batch.description,
            "State": batch.state,
            "Members": ", ".join(f"{count:,} {name}" for name, count in vars(batch.counts).items() if count)
            or "none",
            "Queues": ", ".join(details.queues) or None,
            "Created": local_time(batch.created_at),
            "Ended": batch.ended_at and local_time(batch.ended_at),
            "Expires": batch.expires_at and local_time(batch.expires_at),
            "Rate": batch.per_second and f"{words.rate(batch.per_second)}, on average",
            "Time left": batch.seconds_left and f"about {words.duration(batch.seconds_left)}",
            "On complete": callbacks.get(batch.on_complete_job_id),
            "On success": callbacks.get(batch.on_success_job_id),
        }
    )
    if details.failures:
        of_some = details.failures_read < batch.counts.failed
        yield f"\n{details.failures_read:,} of its failures:" if of_some else "\nIts failures:"
        rows = ([each.id, f"{each.count:,}", each.job, each.error] for each in details.failures)
        yield table(["group", "jobs", "example", "error"], rows)
        yield f"\nTo run them again: rq-delayed requeue --batch {printable(batch.id)}"
