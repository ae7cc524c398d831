"""Recurring schedules, and a run by hand."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from rq_delayed.admin.schedules import fire, list_schedules
from rq_delayed.console import links
from rq_delayed.console.context import changed, inspect
from rq_delayed.errors import SetupError
from rq_delayed.timer.schedules.by_hand import RunSkippedError, ScheduleSuspendedError

pages = Blueprint("schedules", __name__)


@pages.get("/schedules")
def page() -> str:
    inspector = inspect()
    return render_template("schedules.html", now=inspector.now, schedules=list_schedules(inspector))


@pages.post("/schedules/run")
def run() -> ResponseReturnValue:
    name = links.named("name")
    try:
        job_id, queue = fire(inspect(), name, links.named("group"))
    except (RunSkippedError, ScheduleSuspendedError) as error:
        raise SetupError(str(error)) from error
    return changed(f"Fired the schedule {name}: job {job_id} on {queue}")
