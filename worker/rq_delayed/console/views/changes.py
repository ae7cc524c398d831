"""Changes the jobs that were ticked, or all that meet a filter. Lists the recent changes of every kind."""

import re

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from rq_delayed.admin.change_log import list_changes
from rq_delayed.admin.changes import Action
from rq_delayed.admin.error_groups import name_group
from rq_delayed.admin.job_changes import subject_of
from rq_delayed.admin.search import Search
from rq_delayed.console import links
from rq_delayed.console.bulk import BulkChange, Stage
from rq_delayed.console.context import change_log, context, inspect, referring_page, tell, with_query
from rq_delayed.console.filters import PARAMETERS, Filters
from rq_delayed.errors import SetupError

pages = Blueprint("changes", __name__)

# These lose nothing, so jobs that were picked one by one need no second click.
UNASKED = (Action.REQUEUE, Action.RUN)
MOST_IDS_NAMED = CHANGES_PER_PAGE = 50


@pages.app_context_processor
def _changes_at_work() -> dict[str, object]:
    return {"changes_at_work": context().changes.at_work}


@pages.get("/changes")
def recent() -> str:
    inspector, start = inspect(), links.start()
    entries, total = list_changes(inspector.session, start, CHANGES_PER_PAGE)
    return render_template(
        "changes.html", now=inspector.now, entries=entries, total=total, start=start, size=CHANGES_PER_PAGE
    )


@pages.post("/changes/picked")
def of_picked() -> ResponseReturnValue:
    if not (picks := links.picked()):
        raise SetupError("no job is selected: tick some first")
    action = _action({each.state for each in picks})
    subject = ", ".join(each.id for each in picks[:MOST_IDS_NAMED]) + ", …" * (len(picks) > MOST_IDS_NAMED)
    change = _add(action, subject, recorded_as=subject_of([each.id for each in picks]))
    if action is Action.DELETE and change.back.partition("?")[0] == url_for("jobs.job"):
        change.back_afterwards = links.link(
            "jobs.page", state=picks[0].state, queue=links.ref(picks[0].queue)
        )
    for each in picks:
        change.selection.add(each.state, each.queue, [each.id], [each.mark])
    change.look_for_dependents(context().session)
    if action in UNASKED:
        change.confirm(change_log())
        if change.stage is Stage.DONE:
            tell(str(change.report), "note" if change.report.caveat else "done")
            return redirect(change.back_afterwards, 303)
    return _show(change)


@pages.post("/changes/matching")
def of_matching() -> ResponseReturnValue:
    filters = Filters.of_request()
    if "state" not in filters.given:
        raise SetupError("choose a state first")
    for name in set(PARAMETERS).intersection(request.form) - filters.given.keys():
        raise SetupError(f"the filter {name} is empty")
    wanted = filters.as_filter([])
    action, search = _action(set(wanted.states)), Search(inspect(), wanted, is_for_a_change=True)
    group = name_group(inspect(), wanted)
    change = _add(action, filters.describe(group), recorded_as=subject_of(wanted, group))
    change.search(context().session, search)
    return _show(change)


@pages.get("/changes/<change_id>")
def page(change_id: str) -> str:
    return render_template("change.html", change=_find(change_id))


@pages.post("/changes/<change_id>/confirm")
def confirm(change_id: str) -> ResponseReturnValue:
    change = _find(change_id)
    change.confirm(change_log())
    return _show(change)


@pages.post("/changes/<change_id>/stop")
def stop(change_id: str) -> ResponseReturnValue:
    change = _find(change_id)
    has_begun = change.stage not in (Stage.SEARCHING, Stage.UNCONFIRMED)
    change.stop()
    return _show(change) if has_begun else redirect(change.back, 303)


def _add(action: Action, subject: str, *, recorded_as: str) -> BulkChange:
    change = context().changes.add(action, subject=subject, back=referring_page())
    change.recorded_as = recorded_as
    if re.search("[?&]start=", change.back):  # that page may have no jobs left
        change.back_afterwards = with_query(change.back, **{links.OR_EARLIER: 1})
    return change


def _action(states: set[str]) -> Action:
    if not (action := Action.__members__.get(request.form.get("action", "").upper())):
        raise SetupError("there is no such action")
    action.check(states)
    return action


def _find(change_id: str) -> BulkChange:
    if not (change := context().changes.get(change_id)):
        abort(404, "The console has restarted, or has dropped this change for newer ones. Begin it again.")
    return change


def _show(change: BulkChange) -> ResponseReturnValue:
    return redirect(url_for("changes.page", change_id=change.id), 303)
