"""`rq-delayed pause`, `resume`, `limit` and `release`."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import chain

import click

from rq_delayed.admin import flows as rules
from rq_delayed.admin import rule_changes
from rq_delayed.admin.change_log import Report
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.workers import list_workers
from rq_delayed.api.limits import LIFTED, parse_limits
from rq_delayed.cli.change_log import record, warn
from rq_delayed.cli.consent import require_consent, yes_option
from rq_delayed.cli.options import Setup, explained, with_session
from rq_delayed.cli.progress import with_progress
from rq_delayed.logs.setup import printable
from rq_delayed.model.queue_names import require_utf_8
from rq_delayed.model.times import parse_distance
from rq_delayed.model.words import counted
from rq_delayed.rq_adapter.labels import as_label
from rq_delayed.store.flow import rules as flows
from rq_delayed.store.jobs.promotion import known_queues
from rq_delayed.store.load.reading import read_load
from rq_delayed.store.session import Session


def _show(session: Session, queues: Sequence[str]) -> None:
    load, inspector = read_load(session, queues), Inspector(session)
    for queue in queues:
        flow = load.queues[queue].flow
        click.echo(f"{printable(queue)}: {rules.describe(flow)}")
        for doubt in (
            rules.doubts(inspector, queue, list_workers(inspector)) if flow and flow.has_rules else ()
        ):
            click.echo(f"Warning: {printable(doubt)}", err=True)


@click.command()
@click.argument("queues", metavar="QUEUE...", nargs=-1, required=True)
@click.option(
    "--for",
    "length",
    type=explained(parse_distance),
    metavar="DURATION",
    help="Resume automatically after this long, such as 10m.",
)
@with_session
def pause(*, setup: Setup, session: Session, queues: Sequence[str], length: timedelta | None) -> None:
    """Stop workers from taking these queues' jobs.

    Running jobs finish, and producers and timers can still add jobs.
    """
    if length is not None and not length:
        raise click.UsageError("--for must be more than 0. Leave it out to pause until `resume`.")
    require_utf_8(*queues)
    for queue in queues:
        record(session, rule_changes.pause(Inspector(session), queue, length))
    _show(session, queues)


@click.command()
@click.argument("queues", metavar="QUEUE...", nargs=-1, required=True)
@with_session
def resume(*, setup: Setup, session: Session, queues: Sequence[str]) -> None:
    """Let workers take these queues' jobs again.

    This ends a pause that was set by a command, the console or your code, and any hold that a job has set
    with Snooze. If the DelayedQueue resource pauses the queue, edit the resource instead.
    """
    require_utf_8(*queues)
    still_paused = []
    for queue in queues:
        report, is_still_paused = rule_changes.resume(Inspector(session), queue)
        if not record(session, report).has_changed:
            warn(report.what)
        still_paused += [queue] * is_still_paused
    _show(session, queues)
    if still_paused:
        raise click.ClickException(
            f"the resource pauses {still_paused[0]!r}: set its `paused` to false there"
        )


@click.command()
@click.argument("queue")
@click.option(
    "--rate",
    metavar="N/TIME",
    help=f"How often jobs may start, such as 10/s, 6/m or 50/15m, or {LIFTED} to lift the limit.",
)
@click.option(
    "--concurrency", metavar="N", help=f"How many jobs may run at once, or {LIFTED} to lift the limit."
)
@click.option(
    "--per-key",
    is_flag=True,
    help="Apply the limits to each key, the label that a producer gives its jobs with with_key.",
)
@click.option(
    "--key",
    metavar="KEY",
    type=explained(lambda key: as_label("a key", key)),
    help="Apply the limits only to the jobs with this key.",
)
@click.option(
    "--clear",
    is_flag=True,
    help="Remove all limits except those of the DelayedQueue resource. With --key, remove only that key's.",
)
@click.option(
    "--only", type=click.Choice(["rate", "concurrency"]), help="With --clear, remove only this limit."
)
@yes_option
@with_session
def limit(
    *,
    setup: Setup,
    session: Session,
    queue: str,
    rate: str | None,
    concurrency: str | None,
    per_key: bool,
    key: str | None,
    clear: bool,
    only: str | None,
    yes: bool,
) -> None:
    """Set, show or clear a queue's limits.

    Limits hold over all workers. With no flag, the command shows them. What you set here wins over the
    DelayedQueue resource until you clear it.
    """
    require_utf_8(queue)
    is_setting = rate is not None or concurrency is not None
    if clear and (is_setting or (per_key and not only)):
        raise click.UsageError("--clear can be combined only with --key or --only.")
    if only and not clear:
        raise click.UsageError("--only goes with --clear.")
    if per_key and key:
        raise click.UsageError("Give --key or --per-key, not both.")
    if clear:
        _clear(session, rule_changes.Scope(queue, key, f"key_{only}" if per_key else only), yes=yes)
    elif is_setting:
        try:
            limits = parse_limits(rate, concurrency, per_key=per_key)
        except ValueError as error:
            raise click.UsageError(f"{error}.") from None
        record(session, rule_changes.limit(Inspector(session), queue, limits, key))
    _show(session, [queue])
    for each, own in rules.own_limits(session.redis, queue, key).items():
        click.echo(f"  key {printable(each)}: {own}")


def _clear(session: Session, scope: rule_changes.Scope, *, yes: bool) -> None:
    inspector = Inspector(session)
    if not (scope.key or scope.name) and (limits := rule_changes.set_by_hand(inspector, scope)):
        step = printable(f"clear all limits set by hand on {scope}: {'; '.join(limits)}")
        require_consent(step, yes=yes, is_harmless=True)  # scripts clear limits too
    click.echo(printable(str(record(session, rule_changes.clear(inspector, scope)))), err=True)


@click.command()
@click.argument("queues", metavar="[QUEUE]...", nargs=-1)
@with_session
def release(*, setup: Setup, session: Session, queues: Sequence[str]) -> None:
    """Prepare queues for going back to `rq worker`.

    Jobs that were added with with_key wait in lists that RQ doesn't know. This moves them to RQ's own lists,
    for the queues that you name, or else for all. Stop rq-delayed's workers first.
    """
    queues, inspector = list(queues) or known_queues(session), Inspector(session)
    for worker in list_workers(inspector):
        if worker.lease and set(worker.queues) & set(queues):
            raise click.ClickException(
                f"the worker {worker.name} would move the jobs back: stop rq-delayed's workers first"
            )
    # Jobs on RQ's list count too, so the bar may end early.
    waiting = sum(load.waiting for load in read_load(session, queues).queues.values() if load.flow)
    steps = chain.from_iterable(flows.release(session.redis, queue) for queue in queues)
    moved = sum(with_progress("Releasing", waiting, steps))
    click.echo(said := f"Released {counted(moved, 'job')}")
    record(session, Report(f"{said} to RQ's lists, on {', '.join(queues)}", has_changed=moved > 0))
