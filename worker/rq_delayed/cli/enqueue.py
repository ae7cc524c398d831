"""`rq-delayed enqueue`."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click
from rq import Retry
from rq.cli.helpers import parse_function_args

from rq_delayed.cli.options import Setup, explained, with_session
from rq_delayed.cli.times import show_due, with_due
from rq_delayed.client import DelayedQueue
from rq_delayed.logs.setup import printable
from rq_delayed.model.durations import parse_duration
from rq_delayed.model.queue_names import require_utf_8
from rq_delayed.model.words import state
from rq_delayed.rq_adapter.versions import DuplicateJobError
from rq_delayed.store.session import Session
from rq_delayed.system.loading import load_serializer


@explained
def _seconds(text: str) -> int:
    return -1 if text.strip() == "-1" else math.ceil(parse_duration(text).total_seconds())


@click.command()
@click.argument("func")
@click.argument("arguments", nargs=-1)
@click.option("--queue", "-q", default="default", show_default=True, help="The queue to put the job on.")
@with_due
@click.option(
    "--timeout", type=_seconds, metavar="DURATION", help="How long the job may run, or -1 for no limit."
)
@click.option("--result-ttl", type=_seconds, metavar="DURATION", help="How long the job's result is kept.")
@click.option(
    "--failure-ttl", type=_seconds, metavar="DURATION", help="How long the job is kept if it fails."
)
@click.option(
    "--ttl",
    type=_seconds,
    metavar="DURATION",
    help="How long the job may wait once it is due, before it is discarded.",
)
@click.option(
    "--description", help="The text that lists and logs show for the job, in place of the function call."
)
@click.option(
    "--depends-on",
    multiple=True,
    metavar="ID",
    help="Run only after the job with this id has finished. You can repeat this flag.",
)
@click.option("--job-id", help="The job's id, in letters, digits, - and _. An id that is in use is refused.")
@click.option("--at-front", is_flag=True, help="Put the job at the front of its queue.")
@click.option(
    "--retry-max", type=click.IntRange(0), default=0, help="How many times the job is retried if it fails."
)
@click.option(
    "--retry-interval",
    type=_seconds,
    multiple=True,
    metavar="DURATION",
    help="How long to wait before each retry.",
)
@click.option("--quiet", is_flag=True, help="Print only the job's id.")
@with_session
def enqueue(
    *,
    setup: Setup,
    session: Session,
    func: str,
    arguments: Sequence[str],
    queue: str,
    due: datetime | None,
    at_front: bool,
    retry_max: int,
    retry_interval: Sequence[int],
    depends_on: Sequence[str],
    quiet: bool,
    **options: Any,
) -> None:
    """Enqueue a job, to run now or later.

    FUNC is the function's dotted path. ARGUMENTS are written as for `rq enqueue`: text, key=text, :JSON,
    key:=JSON, %literal, or @file for a file's contents.
    """
    if not re.fullmatch(r"\w+(\.\w+)*", func):
        raise click.UsageError(f"{func!r} is not a dotted path, such as shop.jobs.report.")
    if not queue:
        raise click.UsageError("--queue is empty.")
    if retry_interval and not retry_max:
        raise click.UsageError("--retry-interval needs --retry-max.")
    require_utf_8(queue, options["description"], *depends_on)
    setup.queues([queue])  # for its warning
    if due and depends_on:
        raise click.UsageError("--depends-on can't go with --in or --at: RQ would run the job regardless.")
    target = DelayedQueue(queue, connection=session.redis, serializer=load_serializer(setup.serializer))
    try:
        args, kwargs = parse_function_args(arguments)
        retry = Retry(retry_max, list(retry_interval) or 0) if retry_max else None
        job = target.create_job(
            func, args, kwargs, retry=retry, depends_on=list(depends_on) or None, **options
        )
        if job.exists(job.id, session.redis):
            raise DuplicateJobError(f"there is a job {job.id!r} already")
        if due:
            job.enqueue_at_front = at_front or None
            target.schedule_job(job, due, unique=True)
        else:
            target.enqueue_job(job, at_front=at_front)
    except (DuplicateJobError, OSError, TypeError, ValueError) as error:
        raise click.ClickException(str(error)) from error

    if quiet:
        click.echo(job.id)
    elif due:
        click.echo(f"{job.id} is due on {printable(queue)} at {show_due(due)}")
    else:
        click.echo(f"{job.id} is {state(job.get_status(refresh=False).value)} on {printable(queue)}")
