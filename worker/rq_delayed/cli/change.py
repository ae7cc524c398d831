"""`rq-delayed cancel`, `reschedule` and `requeue`."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import click
from rq.command import send_stop_job_command
from rq.exceptions import InvalidJobOperation, NoSuchJobError
from rq.job import Job

from rq_delayed.admin.inspection import Inspector
from rq_delayed.cli.options import Setup, version_name, with_session
from rq_delayed.cli.times import show_due, with_due
from rq_delayed.errors import TooLateError
from rq_delayed.loading import load_serializer
from rq_delayed.logs import printable
from rq_delayed.store import flows, promotion, scheduling
from rq_delayed.store.session import Session

ENDED = ("finished", "failed", "stopped", "canceled")


def _find(session: Session, job_id: str) -> tuple[str, str]:
    found = Inspector(session.redis).queue_and_status(job_id)
    if not found:
        raise click.ClickException(f"there is no job {job_id!r}")
    return found


@click.command()
@click.argument("job_ids", metavar="ID...", nargs=-1, required=True)
@click.option("--stop", is_flag=True, help="If a job is running, interrupt it.")
@with_session
def cancel(*, setup: Setup, session: Session, job_ids: Sequence[str], stop: bool) -> None:
    """Cancel jobs that have not ended. If one of them can't be canceled, none is."""
    serializer = load_serializer(setup.serializer)
    statuses = {job_id: _find(session, job_id)[1] for job_id in job_ids}
    for job_id, status in statuses.items():
        if status in ENDED:
            raise click.ClickException(f"job {job_id!r} can't be canceled: its status is {status}")
        if status == "started" and not stop:
            raise click.ClickException(f"job {job_id!r} is running: add --stop to interrupt it")
    for job_id, status in statuses.items():
        try:
            job = Job.fetch(job_id, session.redis, serializer)
            job.cancel()
            flows.forget_canceled(session.redis, job.origin, job_id)
            if status == "started":
                send_stop_job_command(session.redis, job_id, serializer)
        except (InvalidJobOperation, NoSuchJobError, ValueError) as error:
            raise click.ClickException(f"job {job_id!r} can't be canceled: {error}") from error
        click.echo(f"{printable(job_id)} is canceled")


@click.command()
@click.argument("job_id", metavar="ID")
@with_due
@with_session
def reschedule(*, setup: Setup, session: Session, job_id: str, due: datetime | None) -> None:
    """Give a job that has not started a new due time."""
    if not due:
        raise click.UsageError("Give the new time with --in or --at.")
    try:
        scheduling.reschedule(session.redis, job_id, due)
    except (NoSuchJobError, TooLateError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"{printable(job_id)} is due at {show_due(due)}")


@click.command()
@click.argument("job_ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "-a", "everything", is_flag=True, help="Every failed job.")
@click.option(
    "--version", type=version_name, metavar="VERSION", help="Those whose last attempt ran on this version."
)
@click.option(
    "--queue", "-q", "queues", multiple=True, help="With --all or --version: only on this queue; repeatable."
)
@with_session
def requeue(
    *,
    setup: Setup,
    session: Session,
    job_ids: Sequence[str],
    everything: bool,
    version: str | None,
    queues: Sequence[str],
) -> None:
    """Put failed jobs back on their queues."""
    if bool(job_ids) == bool(everything or version):
        raise click.UsageError("Give the ids of failed jobs, or --all or --version.")
    failed: dict[str, list[str]] = {}
    for job_id in job_ids:
        queue, status = _find(session, job_id)
        if status not in ("failed", "stopped"):
            raise click.ClickException(f"job {job_id!r} has not failed: its status is {status}")
        failed.setdefault(queue, []).append(job_id)
    if not job_ids:  # listed first, so that a job that fails again is not taken twice
        inspector = Inspector(session.redis)
        for queue in setup.queues(queues) or promotion.known_queues(session):
            if version:
                failed[queue] = inspector.ids_on_version("failed", queue, version)
            else:
                failed[queue] = inspector.ids("failed", queue, 0, inspector.count("failed", queue))
    moved = sum(promotion.requeue(session, queue, ids) for queue, ids in failed.items())
    click.echo(f"Requeued {moved} {'job' if moved == 1 else 'jobs'}")
    if version and not moved:
        _show_failed_versions(Inspector(session.redis), list(failed))


def _show_failed_versions(inspector: Inspector, queues: Sequence[str]) -> None:
    counts = Counter(version for queue in queues for version in inspector.versions("failed", queue).values())
    if listed := [f"{printable(version)} ({count:,})" for version, count in counts.most_common(10)]:
        click.echo(f"Failed jobs ran on: {', '.join(listed)}")
