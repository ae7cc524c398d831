"""`rq-delayed cancel`, `requeue`, `delete`, `empty` and `reschedule`."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click
from rq.exceptions import NoSuchJobError

from rq_delayed.admin import job_changes
from rq_delayed.admin.batches import require_batch
from rq_delayed.admin.changes import Action
from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.search import Search
from rq_delayed.cli.bulk import ChangeCommand, bulk_options, selection_options
from rq_delayed.cli.change_log import record, warn
from rq_delayed.cli.options import Setup, with_session
from rq_delayed.cli.times import show_due, with_due
from rq_delayed.cli.triage_options import FilterOptions, with_inspector
from rq_delayed.errors import TooLateError
from rq_delayed.logs.setup import printable
from rq_delayed.model import keys
from rq_delayed.model.text import raw
from rq_delayed.store.session import Session

VERSIONS_SAMPLED = 5000


@click.command()
@selection_options
@click.option("--stop", is_flag=True, help="If a job is running, interrupt it.")
@with_inspector
def cancel(
    *,
    setup: Setup,
    inspector: Inspector,
    job_ids: Sequence[str],
    filters: FilterOptions,
    everything: bool,
    stop: bool,
    **how: Any,
) -> None:
    """Cancel jobs that have not ended.

    Name the jobs by their ids, or select them with filters. If one job that you name can't be canceled, none
    is. With --batch and no other filter, the batch itself is canceled too, so that none of its jobs starts,
    and no more can be added.
    """
    change = ChangeCommand(inspector, Action.CANCEL, **how)
    states = [state for state in Action.CANCEL.states if stop or state != "running"]
    change.select(setup, job_ids, filters, everything, states)
    if not stop and any(state == "running" for state, _ in change.selection.counts):
        running = [each for each in job_ids if (inspector.locate(each) or ("", ""))[1] == "running"]
        jobs = f"job {running[0]!r} is" if running else "some of these jobs are"
        raise click.ClickException(f"{jobs} running: add --stop to interrupt it")
    if filters.batch and filters.given == {"batch"}:
        session, batch = inspector.session, require_batch(inspector, filters.batch)
        change.as_a_whole = (
            f"the batch {batch.id}",
            lambda: record(session, job_changes.mark_canceled(session, batch)),
        )
    change.carry_out(each_named=job_ids)


@click.command()
@selection_options
@with_inspector
def requeue(
    *,
    setup: Setup,
    inspector: Inspector,
    job_ids: Sequence[str],
    filters: FilterOptions,
    everything: bool,
    **how: Any,
) -> None:
    """Put failed jobs back on their queues.

    Name the jobs by their ids, or select them with filters.
    """
    if filters.batch and require_batch(inspector, filters.batch).state in ("canceling", "canceled"):
        raise click.ClickException(f"batch {filters.batch} has been canceled, so none of its members can run")
    change = ChangeCommand(inspector, Action.REQUEUE, **how)
    change.select(setup, job_ids, filters, everything, ["failed"])
    change.carry_out()
    if filters.version and not change.selection.size and not change.as_json:
        _show_failed_versions(inspector, setup.queues(filters.queues))


def _show_failed_versions(inspector: Inspector, queues: Sequence[str]) -> None:
    search = Search(inspector, JobFilter(states=["failed"], queues=queues))
    rows = search.page(0, VERSIONS_SAMPLED, seconds=0, newest_first=True).rows
    counts = Counter(row.version for row in rows if row.version)
    if listed := [f"{printable(version)} ({count:,})" for version, count in counts.most_common(10)]:
        which = (
            "Failed jobs" if search.candidates <= VERSIONS_SAMPLED else f"{len(rows):,} of the failed jobs"
        )
        click.echo(f"{which} ran on: {', '.join(listed)}")


@click.command()
@selection_options
@with_inspector
def delete(
    *,
    setup: Setup,
    inspector: Inspector,
    job_ids: Sequence[str],
    filters: FilterOptions,
    everything: bool,
    **how: Any,
) -> None:
    """Delete jobs for good, with their results.

    Name the jobs by their ids, or select them with filters. Filters select failed jobs, unless you give
    --state.
    """
    change = ChangeCommand(inspector, Action.DELETE, **how)
    change.select(setup, job_ids, filters, everything, ["failed"])
    change.carry_out()


@click.command()
@click.argument("queues", metavar="QUEUE...", nargs=-1, required=True)
@bulk_options
@with_inspector
def empty(*, setup: Setup, inspector: Inspector, queues: Sequence[str], **how: Any) -> None:
    """Delete the jobs that wait on these queues.

    Scheduled and running jobs stay.
    """
    change = ChangeCommand(inspector, Action.DELETE, **how)
    change.search(JobFilter(states=["waiting"], queues=setup.queues(queues)))
    change.carry_out()


@click.command()
@click.argument("job_id", metavar="ID")
@with_due
@with_session
def reschedule(*, setup: Setup, session: Session, job_id: str, due: datetime | None) -> None:
    """Give a job that has not started a new due time."""
    if not due:
        raise click.UsageError("Give the new time with --in or --at.")
    try:
        report = record(session, job_changes.move(session, job_id, due))
    except (NoSuchJobError, TooLateError) as error:
        raise click.ClickException(str(error)) from error
    is_deferred = session.redis.hget(raw(keys.job(job_id)), "status") == b"deferred"
    condition = ", once its parents have finished" if is_deferred else ""
    click.echo(f"{printable(job_id)} is due at {show_due(due)}{condition}")
    if not is_deferred:
        warn(report.caveat)
