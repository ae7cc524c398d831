"""`rq-delayed show`."""

import sys
from collections.abc import Iterator

import click

from rq_delayed.admin.attempts import AttemptRow
from rq_delayed.admin.batches import BatchDetails, read_batch, read_batch_details, require_batch
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.job_details import JobDetails, read_job_details
from rq_delayed.cli.batches import batch_lines
from rq_delayed.cli.documents import local_time, print_json, with_local_times
from rq_delayed.cli.options import Setup
from rq_delayed.cli.tables import fact_lines
from rq_delayed.cli.triage_options import hide_option, json_option, with_inspector
from rq_delayed.cli.waiting import wait_for_batch, wait_for_job
from rq_delayed.logs.setup import escaped, printable
from rq_delayed.model import words


@click.command()
@click.argument("given_id", metavar="ID")
@click.option(
    "--wait",
    is_flag=True,
    help="Wait until the job or the batch has ended, and exit with 1 unless it has finished successfully.",
)
@hide_option
@json_option
@with_inspector
def show(*, setup: Setup, inspector: Inspector, given_id: str, wait: bool, as_json: bool) -> None:
    """Show one job or one batch in full.

    For a job, that includes its attempts with their tracebacks and logs, and why it is waiting.
    """
    shown: JobDetails | BatchDetails
    if batch := read_batch(inspector, given_id.strip()):
        if wait:
            wait_for_batch(inspector, batch.id)
        shown = read_batch_details(inspector, require_batch(inspector, batch.id))
        state, lines = str(shown.batch.state), batch_lines(shown)
    else:
        job_id = given_id if inspector.locate(given_id) else given_id.strip()
        if wait:
            wait_for_job(inspector, job_id)
            inspector = Inspector(inspector.session, hides_arguments=inspector.hides_arguments)
        if not (details := read_job_details(inspector, job_id)):
            kind = "batch" if job_id.startswith("batch-") else "job"
            raise click.ClickException(
                f"there is no {kind} {given_id!r}: it may have expired, or have been deleted"
            )
        shown, state, lines = details, details.job.state, _lines(details)
    if as_json:
        print_json(shown)
    else:
        click.echo("\n".join(lines))
    if wait and state != "finished":
        sys.exit(1)


def _lines(details: JobDetails) -> Iterator[str]:
    job = details.job
    facts = {
        "Job": job.id,
        "Call": job.description,
        "Function": None if job.description.startswith(f"{job.function}(") else job.function,
        "State": job.shown_state
        if words.state(details.status) == job.shown_state
        else f"{job.shown_state} ({words.state(details.status)})",
        "Queue": job.queue,
        "Key": details.key,
        "Debounce": details.debounce,
        "Batch": details.batch,
        "Callback of": details.callback_of,
        "Progress": details.progress,
        "Created": details.created and local_time(details.created),
        "Enqueued": details.enqueued and local_time(details.enqueued),
        "Due": local_time(job.time) if job.state == "scheduled" and job.time else None,
        "Expires in": details.expires_in and words.duration(details.expires_in),
        "Timeout": "none" if details.timeout == -1 else details.timeout and words.duration(details.timeout),
        "Retries left": details.retries_left,
        "Hand-backs": job.hand_backs or None,
        "Checkpoint": details.checkpoint,
        "Dependents": details.dependents or None,
        "Error group": job.group,
        "Waits": with_local_times(" ".join(details.waits_because)) or None,
        "Depends on": ", ".join(
            f"{parent} ({words.state(status)})" for parent, status in details.parents.items()
        )
        or None,
    }
    yield from fact_lines(facts)
    yield from (f"\n{gap}" for gap in details.gaps)
    for attempt in details.attempts:
        yield f"\n{_heading(attempt)}"
        yield from (
            f"    {escaped(line)}" for line in (attempt.traceback or attempt.error or "").splitlines()
        )
        if attempt.log:
            yield "  Its log:"
            yield from (f"    {escaped(with_local_times(line, 1))}" for line in attempt.log.splitlines())


def _heading(attempt: AttemptRow) -> str:
    started, ended = attempt.started, attempt.ended
    places = {"pod": attempt.pod, "version": attempt.version, "worker": attempt.worker}
    parts = [
        started and f"started {local_time(started)}",
        ended
        and (
            f"took {words.duration((ended - started).total_seconds())}"
            if started
            else f"ended {local_time(ended)}"
        ),
        *(f"{name} {printable(value)}" for name, value in places.items() if value),
    ]
    return f"{printable(attempt.outcome.capitalize())}: {', '.join(str(part) for part in parts if part)}"
