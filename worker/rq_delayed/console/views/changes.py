"""Requeues, starts, stops, cancels or deletes jobs: those that were ticked, or all that meet a filter."""

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from rq_delayed.admin.changes import Action
from rq_delayed.admin.search import Search
from rq_delayed.console import links
from rq_delayed.console.bulk import BulkChange, Stage
from rq_delayed.console.context import context, inspect, referring_page
from rq_delayed.console.filters import PARAMETERS, Filters
from rq_delayed.errors import SetupError

pages = Blueprint("changes", __name__)

# These lose nothing, so jobs that were picked one by one need no second click.
UNASKED = (Action.REQUEUE, Action.RUN)
MOST_IDS_NAMED = 50


@pages.app_context_processor
def _changes_at_work() -> dict[str, object]:
    return {"changes_at_work": context().changes.at_work}


@pages.post("/changes/picked")
def of_picked() -> ResponseReturnValue:
    if not (picks := links.picked()):
        raise SetupError("no job is selected: tick some first")
    action = _action({each.state for each in picks})
    subject = ", ".join(each.id for each in picks[:MOST_IDS_NAMED]) + ", …" * (len(picks) > MOST_IDS_NAMED)
    change = context().changes.add(action, subject=subject, back=referring_page())
    for each in picks:
        change.selection.add(each.state, each.queue, [each.id], [each.mark])
    if action in UNASKED:
        change.confirm(request.remote_addr or "")
        if change.stage is Stage.DONE:
            flash(f"{change.result}.", "done")
            return redirect(change.back, 303)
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
    change = context().changes.add(action, subject=str(filters), back=referring_page())
    change.search(search)
    return _show(change)


@pages.get("/changes/<change_id>")
def page(change_id: str) -> str:
    return render_template("change.html", change=_find(change_id))


@pages.post("/changes/<change_id>/confirm")
def confirm(change_id: str) -> ResponseReturnValue:
    change = _find(change_id)
    change.confirm(request.remote_addr or "")
    return _show(change)


@pages.post("/changes/<change_id>/stop")
def stop(change_id: str) -> ResponseReturnValue:
    change = _find(change_id)
    has_begun = change.stage not in (Stage.SEARCHING, Stage.UNCONFIRMED)
    change.stop()
    return _show(change) if has_begun else redirect(change.back, 303)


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
