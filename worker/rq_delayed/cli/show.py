"""`rq-delayed show`."""

from collections.abc import Iterator
from datetime import timedelta

import click

from rq_delayed.admin.attempts import AttemptRow
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.job_details import JobDetails, read_job_details
from rq_delayed.cli.documents import local_time, print_json
from rq_delayed.cli.options import Setup
from rq_delayed.cli.triage_options import hide_option, json_option, with_inspector
from rq_delayed.logs.setup import escaped, printable


@click.command()
@click.argument("job_id", metavar="ID")
@hide_option
@json_option
@with_inspector
def show(*, setup: Setup, inspector: Inspector, job_id: str, as_json: bool) -> None:
    """Show one job: its attempts with their tracebacks, its checkpoint, and why it waits."""
    details = read_job_details(inspector, job_id) or read_job_details(inspector, job_id.strip())
    if not details:
        raise click.ClickException(f"there is no job {job_id!r}: it may have expired, or have been deleted")
    if as_json:
        print_json(details)
    else:
        click.echo("\n".join(_lines(details)))


def _lines(details: JobDetails) -> Iterator[str]:
    job = details.job
    facts = {
        "Job": job.id,
        "Call": job.description,
        "Function": None if job.description.startswith(f"{job.function}(") else job.function,
        "State": job.state
        if details.status in (job.state, "queued", "started")
        else f"{job.state} ({details.status})",
        "Queue": job.queue,
        "Key": details.key,
        "Debounce": details.debounce,
        "Created": details.created and local_time(details.created),
        "Enqueued": details.enqueued and local_time(details.enqueued),
        "Due": local_time(job.time) if job.state == "scheduled" and job.time else None,
        "Expires in": details.expires_in and timedelta(seconds=min(details.expires_in, 10**10)),
        "Timeout": "none" if details.timeout == -1 else details.timeout and f"{details.timeout:,} s",
        "Retries left": details.retries_left,
        "Hand-backs": job.hand_backs or None,
        "Checkpoint": details.checkpoint,
        "Dependents": details.dependents or None,
        "Error group": job.group,
        "Waits": " ".join(details.waits_because) or None,
        "Depends on": ", ".join(f"{parent} ({status})" for parent, status in details.parents.items()) or None,
    }
    yield from (
        f"{name + ':':<14}{printable(str(value))}" for name, value in facts.items() if value is not None
    )
    yield from (f"\n{gap}" for gap in details.gaps)
    for attempt in details.attempts:
        yield f"\n{_heading(attempt)}"
        yield from (
            f"    {escaped(line)}" for line in (attempt.traceback or attempt.error or "").splitlines()
        )


def _heading(attempt: AttemptRow) -> str:
    started, ended = attempt.started, attempt.ended
    places = {"pod": attempt.pod, "version": attempt.version, "worker": attempt.worker}
    parts = [
        started and f"started {local_time(started)}",
        ended
        and (f"took {(ended - started).total_seconds():,.3f} s" if started else f"ended {local_time(ended)}"),
        *(f"{name} {printable(value)}" for name, value in places.items() if value),
    ]
    return f"{printable(attempt.outcome.capitalize())}: {', '.join(str(part) for part in parts if part)}"
