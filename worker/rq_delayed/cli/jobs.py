"""`rq-delayed jobs`."""

import math
import time
from collections.abc import Iterator, Sequence

import click

from rq_delayed.admin.inspection import Inspector, JobRow
from rq_delayed.admin.listings import STATES
from rq_delayed.admin.search import Search
from rq_delayed.cli.documents import local_time, print_json
from rq_delayed.cli.options import Setup
from rq_delayed.cli.progress import with_progress
from rq_delayed.cli.tables import table
from rq_delayed.cli.triage_options import (
    FilterOptions,
    hide_option,
    json_option,
    warn_of_unknown_queues,
    with_filters,
    with_inspector,
)
from rq_delayed.model.words import counted, duration

# Once its page is full, a search goes on counting for this long.
COUNT_SECONDS = 2


@click.command()
@with_filters
@click.option("--page", type=click.IntRange(1), default=1, help="Which page to show.")
@click.option(
    "--page-size",
    type=click.IntRange(1, 10_000),
    default=50,
    show_default=True,
    help="How many jobs to show on a page.",
)
@hide_option
@json_option
@with_inspector
def jobs(
    *, setup: Setup, inspector: Inspector, filters: FilterOptions, page: int, page_size: int, as_json: bool
) -> None:
    """List jobs, by state and then by time.

    The column TIME says when a job is due, or when it entered its state. With --version and no --state, only
    failed jobs are listed.
    """
    wanted = filters.as_filter(setup, ["failed"] if filters.version else list(STATES))
    if not as_json:
        warn_of_unknown_queues(inspector, wanted)
    search = Search(inspector, wanted)
    first = (page - 1) * page_size
    if search.all_match:
        rows = search.page(first, page_size, seconds=math.inf).rows
        total, searched = search.candidates, search.candidates
    else:
        rows, total, searched = _count_through(inspector, search, first, first + page_size)
    pages, is_complete = max(1, math.ceil(total / page_size)), searched >= search.candidates
    if as_json:
        reach = {"complete": is_complete, "searched": searched, "candidates": search.candidates}
        print_json({"jobs": rows, "page": page, "pages": pages, "total": total, **reach})
        return
    if rows:
        click.echo(job_table(rows))
    more = f"; for more, add --page {page + 1}" if page < pages or not is_complete else ""
    if is_complete:
        click.echo(
            f"Page {page} of {pages}, {counted(total, 'job')} in all{more}" if total else "No jobs.", err=True
        )
    else:
        candidates = counted(search.candidates, "job")
        reached = f"The search stopped after {searched:,} of {candidates}, of which {total:,} match"
        click.echo(f"Page {page}. {reached}{more}", err=True)


def _count_through(
    inspector: Inspector, search: Search, first: int, stop: int
) -> tuple[list[JobRow], int, int]:
    """The matches from `first` to `stop`, how many it has found, and among how many candidates."""
    rows: list[JobRow] = []
    total = searched = 0

    def look() -> Iterator[int]:
        nonlocal total
        for state, _, looked_at, found in search.scan():
            shown = found[max(0, first - total) : max(0, stop - total)]
            rows.extend(inspector.show(state, shown))
            total += len(found)
            yield len(looked_at)

    deadline = time.monotonic() + COUNT_SECONDS
    for looked_at in with_progress("Searching", search.candidates, look()):
        searched += looked_at
        if total >= stop and time.monotonic() > deadline:
            return rows, total, searched
    return rows, total, search.candidates


def job_table(rows: Sequence[JobRow]) -> str:
    cells = [
        {
            "id": job.id,
            "state": job.shown_state,
            "queue": job.queue,
            "time": job.time and local_time(job.time),
            "running_for": job.running_seconds is not None and duration(job.running_seconds),
            "hand_backs": job.hand_backs,
            "pod": job.pod,
            "worker": job.worker,
            "version": job.version,
            "description": job.description,
            "error": job.shown_state == "failed" and job.error,
        }
        for job in rows
    ]
    always = ("time", "description")
    columns = [name for name in cells[0] if name in always or any(row[name] for row in cells)]
    return table(columns, ([row[name] or "-" for name in columns] for row in cells))
