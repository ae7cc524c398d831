"""Options of the commands that show and change jobs."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import click

from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.listings import STATES
from rq_delayed.cli.options import Setup, explained, option, options, with_session
from rq_delayed.model import words
from rq_delayed.model.times import parse_distance
from rq_delayed.store.session import Session

RQ_NAMES = ("queued", "started")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
limit_option = partial(
    click.option, "--limit", "-n", type=click.IntRange(1), show_default=True, help="List at most this many."
)
hide_option = option("--hide-arguments", is_flag=True, help="Hide jobs' arguments and checkpoints.")
group_filters = options(
    click.option(
        "--queue",
        "-q",
        "queues",
        multiple=True,
        help="Select only jobs on this queue. You can repeat this flag.",
    ),
    click.option(
        "--func",
        "function",
        metavar="NAME",
        help="Select only jobs of this function, named in full or by its last part: shop.jobs.charge, or "
        "charge.",
    ),
    click.option(
        "--error",
        metavar="TEXT",
        help="Select only failed jobs whose error contains this text, in upper or lower case.",
    ),
    click.option(
        "--since",
        "--within",
        "since",
        type=explained(parse_distance),
        metavar="DURATION",
        help="Select only jobs whose time is within this long of now, such as 2h. That is the due time of a "
        "scheduled job, and for others when they entered their state.",
    ),
)
_job_filters = options(
    click.option(
        "--state",
        "-s",
        "states",
        type=click.Choice([*STATES, *RQ_NAMES], case_sensitive=False),
        multiple=True,
        help="Select only jobs in this state. You can repeat this flag.",
    ),
    group_filters,
    click.option(
        "--group",
        metavar="ID",
        help="Select only the failed jobs of this group, as `rq-delayed errors` lists it.",
    ),
    click.option(
        "--version",
        metavar="VERSION",
        help="Select only jobs whose last attempt ran on this version of your app.",
    ),
    click.option("--batch", metavar="ID", help="Select only the jobs of this batch."),
    click.option(
        "--stranded",
        is_flag=True,
        help="Select only jobs that will never run, because a job that they depend on was canceled or is "
        "gone.",
    ),
)


@dataclass(frozen=True, kw_only=True)
class FilterOptions:
    """As they were typed."""

    states: Sequence[str] = ()
    queues: Sequence[str]
    function: str | None
    error: str | None
    since: timedelta | None
    group: str | None = None
    version: str | None = None
    batch: str | None = None
    stranded: bool = False

    @property
    def given(self) -> set[str]:
        return {
            name for name, value in vars(self).items() if not (value is None or value is False or value == ())
        }

    def as_filter(self, setup: Setup, default_states: Sequence[str]) -> JobFilter:
        default_states = ["deferred"] if self.stranded else default_states
        states = list(dict.fromkeys(words.state(state) for state in self.states or default_states))
        given: dict[str, Any] = vars(self) | {"states": states, "queues": setup.queues(self.queues)}
        try:
            return JobFilter(**given)
        except ValueError as error:
            raise click.UsageError(f"{error}.") from None


def warn_of_unknown_queues(inspector: Inspector, wanted: JobFilter) -> None:
    """A misspelt name would look like a queue with no jobs."""
    for queue in sorted(set(wanted.queues) - set(inspector.queues)):
        click.echo(f"Warning: there is no queue {queue!r}", err=True)


def with_filters(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the filters, and passes them on as `filters`."""

    @functools.wraps(command)
    def run(**given: Any) -> Any:
        filters = FilterOptions(**{name: given.pop(name) for name in FilterOptions.__annotations__})
        return command(filters=filters, **given)

    return _job_filters(run)


def with_inspector(command: Callable[..., Any]) -> Callable[..., Any]:
    """Like `with_session`, and passes on `setup` and `inspector`."""

    @functools.wraps(command)
    def run(*, session: Session, hide_arguments: bool = False, **others: Any) -> Any:
        return command(inspector=Inspector(session, hides_arguments=hide_arguments), **others)

    return with_session(run)
