"""The steps of a command that changes jobs: select, say how many, ask, act, report."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

from rq_delayed.admin.change_log import ChangeLog
from rq_delayed.admin.changes import Action, Selection, select_by_ids
from rq_delayed.admin.error_groups import name_group
from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.job_changes import JobsChange, describe_stranded, subject_of
from rq_delayed.admin.search import Search
from rq_delayed.cli.change_log import warn
from rq_delayed.cli.consent import require_consent, yes_option
from rq_delayed.cli.documents import print_json
from rq_delayed.cli.options import Setup, options
from rq_delayed.cli.progress import with_progress
from rq_delayed.cli.triage_options import FilterOptions, json_option, warn_of_unknown_queues, with_filters
from rq_delayed.logs.setup import printable
from rq_delayed.model.words import counted

INTERRUPTED = 130
MOST_PLACES_SHOWN = 10

bulk_options = options(
    click.option("--dry-run", is_flag=True, help="Only say how many jobs match, and change nothing."),
    yes_option,
    json_option,
)
selection_options = options(
    click.argument("job_ids", metavar="[ID]...", nargs=-1),
    with_filters,
    click.option(
        "--all", "-a", "everything", is_flag=True, help="Select every job that this command can act on."
    ),
    bulk_options,
)


class ChangeCommand:
    def __init__(
        self, inspector: Inspector, action: Action, *, dry_run: bool, yes: bool, as_json: bool
    ) -> None:
        self._inspector, self._action, self._dry_run, self._yes = inspector, action, dry_run, yes
        self.as_json, self.selection = as_json, Selection()
        self.as_a_whole: tuple[str, Callable[[], object]] | None = None
        """What the jobs are part of, and what changes that before them."""
        self._is_by_filter = False
        self._work, self._subject = JobsChange(ChangeLog.of_command_line(inspector.session), action), ""

    def select(
        self,
        setup: Setup,
        ids: Sequence[str],
        filters: FilterOptions,
        everything: bool,
        states: Sequence[str],
    ) -> None:
        # `rq requeue` wants --queue beside its ids, so that one is allowed.
        if ids and (everything or filters.given - {"queues"}):
            raise click.UsageError("Give the ids of jobs or filters, not both.")
        if ids:
            self.selection = select_by_ids(self._inspector, self._action, ids)
            self._subject = subject_of(ids)
        elif everything or filters.given:
            self.search(filters.as_filter(setup, states))
        else:
            raise click.UsageError("Give the ids of jobs, a filter such as --func or --queue, or --all.")

    def search(self, wanted: JobFilter) -> None:
        self._action.check(wanted.states)
        self._subject = subject_of(wanted, name_group(self._inspector, wanted))
        warn_of_unknown_queues(self._inspector, wanted)
        search, self._is_by_filter = Search(self._inspector, wanted, is_for_a_change=True), True
        sum(with_progress("Searching", search.candidates, self.selection.gather(search)))

    def carry_out(self, *, each_named: Sequence[str] = ()) -> None:
        size, action = self.selection.size, self._action
        if (self._is_by_filter or self._dry_run) and not self.as_json:
            click.echo(self._describe_matches(), err=not self._dry_run)
        if left := self.selection.stranded_by(self._inspector.session, action):
            click.echo(printable(describe_stranded(left)), err=True)
        if self._is_by_filter and (size or self.as_a_whole) and not self._dry_run:
            whole = f"{self.as_a_whole[0]}, with " if self.as_a_whole else ""
            step = f"{action.verb} {whole}{counted(size, 'job')}"
            require_consent(step, yes=self._yes, is_harmless=action is Action.REQUEUE)
            if self.as_a_whole:
                self.as_a_whole[1]()
        try:
            if not self._dry_run:
                self._work.carry_out(self.selection, self._subject, self._take_steps)
        finally:  # also when Redis fails halfway
            self._report(each_named)
        if not self.as_json:
            warn(self._work.caveat)
        if self._work.dealt_with < size and not self._dry_run:
            sys.exit(INTERRUPTED)

    def _take_steps(self, steps: Iterator[int]) -> None:
        def until_interrupted() -> Iterator[int]:
            for done in steps:
                yield done
                if interrupts:
                    return

        with _held_interrupts() as interrupts:
            sum(with_progress(self._action.verb.capitalize(), self.selection.size, until_interrupted()))

    def _describe_matches(self) -> str:
        size, places = self.selection.size, self.selection.counts.most_common()
        shown = [
            f"{count:,} {state} on {printable(queue)}" for (state, queue), count in places[:MOST_PLACES_SHOWN]
        ]
        details = f": {', '.join(shown)}{', …' * (len(places) > MOST_PLACES_SHOWN)}" if size else ""
        return f"{counted(size, 'job')} {'matches' if size == 1 else 'match'}{details}"

    def _report(self, each_named: Sequence[str]) -> None:
        size, moved_on = self.selection.size, self._work.dealt_with - self._work.changed
        if self.as_json:
            counts = {"matched": size, "changed": self._work.changed, "left_alone": moved_on}
            print_json({**counts, "not_reached": size - self._work.dealt_with, "dry_run": self._dry_run})
        elif each_named and self._work.changed == size:
            for job_id in dict.fromkeys(each_named):
                click.echo(f"{printable(job_id)} is {self._action.done}")
        elif not self._dry_run:
            click.echo(f"{self._action.done.capitalize()} {counted(self._work.changed, 'job')}")
            if moved_on:
                click.echo(f"Left alone: {counted(moved_on, 'job')} that had changed or gone meanwhile")
            if left := size - self._work.dealt_with:
                click.echo(f"Stopped with {counted(left, 'job')} to go: run it again for those")


@contextmanager
def _held_interrupts() -> Iterator[list[int]]:
    """Ctrl-C takes effect between two steps, so that the report is exact."""
    heard: list[int] = []
    before = {
        each: signal.signal(each, lambda signum, _: heard.append(signum))
        for each in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield heard
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
