"""`rq-delayed jobs`."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

import click

from rq_delayed.admin.inspection import STATES, Inspector, JobRow
from rq_delayed.cli.options import Setup, version_name, with_session
from rq_delayed.cli.tables import table
from rq_delayed.cli.times import show_time
from rq_delayed.store.promotion import known_queues
from rq_delayed.store.session import Session

RQ_NAMES = {"queued": "waiting", "started": "running"}


def job_document(job: JobRow) -> dict[str, object]:
    time = job.time
    with suppress(OverflowError, ValueError):  # in local time, `datetime.max` may be in the year 10000
        time = time and time.astimezone()
    return asdict(job) | {"time": time and show_time(time)}


@click.command()
@click.option(
    "--state",
    "-s",
    "states",
    type=click.Choice([*STATES, *RQ_NAMES], case_sensitive=False),
    multiple=True,
    help="Only jobs in this state; repeatable.",
)
@click.option("--queue", "-q", "queues", multiple=True, help="Only jobs on this queue; repeatable.")
@click.option(
    "--version",
    type=version_name,
    metavar="VERSION",
    help="Only jobs whose last attempt ran on this version: the failed ones, unless --state is given.",
)
@click.option("--page", type=click.IntRange(1), default=1, help="Which page to show.")
@click.option(
    "--page-size", type=click.IntRange(1, 10_000), default=50, show_default=True, help="Jobs a page."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_session
def jobs(
    *,
    setup: Setup,
    session: Session,
    states: Sequence[str],
    queues: Sequence[str],
    version: str | None,
    page: int,
    page_size: int,
    as_json: bool,
) -> None:
    """List jobs, by state and then by queue. TIME is when a job is due, or entered its state."""
    inspector = Inspector(session.redis)
    queues = setup.queues(queues) or known_queues(session)
    first, total = (page - 1) * page_size, 0
    rows: list[JobRow] = []
    for state in dict.fromkeys(
        RQ_NAMES.get(state, state) for state in states or (["failed"] if version else STATES)
    ):
        for queue in queues:
            ids = inspector.ids_on_version(state, queue, version) if version else None
            count = inspector.count(state, queue) if ids is None else len(ids)
            start, stop = max(0, first - total), min(count, first + page_size - total)
            if start < stop:
                shown = inspector.ids(state, queue, start, stop) if ids is None else ids[start:stop]
                rows += inspector.rows(state, queue, shown)
            total += count

    pages, documents = max(1, math.ceil(total / page_size)), list(map(job_document, rows))
    if as_json:
        click.echo(json.dumps({"jobs": documents, "page": page, "pages": pages, "total": total}))
        return
    if rows:
        unused = [
            name for name in ("hand_backs", "pod", "version") if not any(job[name] for job in documents)
        ]
        columns = [name for name in documents[0] if name not in unused]
        click.echo(table(columns, ([job[name] or "-" for name in columns] for job in documents)))
    more = f"; for more, add --page {page + 1}" if page < pages else ""
    click.echo(f"Page {page} of {pages}, {total} jobs in all{more}" if total else "No jobs.", err=True)
