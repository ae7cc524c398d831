"""Recurring schedules, and what a person can do to one."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from rq_delayed.admin import schedules as admin
from rq_delayed.admin.job_changes import change_schedule, fired
from rq_delayed.console import links
from rq_delayed.console.context import changed, context, inspect
from rq_delayed.errors import NoSuchScheduleError, RunSkippedError, ScheduleSuspendedError, SetupError

pages = Blueprint("schedules", __name__)

SCHEDULES_PER_PAGE = 50


@pages.get("/schedules")
def page() -> str:
    inspector, start, given = inspect(), links.start(), _search()
    found = admin.list_schedules(
        inspector,
        prefix=given["prefix"],
        queue=links.name_in(given["queue"]) or None,
        start=start,
        most=SCHEDULES_PER_PAGE,
    )
    return render_template(
        "schedules.html",
        now=inspector.now,
        page=found,
        given=given,
        queues=inspector.queues,
        start=start,
        size=SCHEDULES_PER_PAGE,
    )


@pages.post("/schedules/run")
def run() -> ResponseReturnValue:
    schedule = _named()
    try:
        job_id, queue = admin.fire(inspect(), schedule)
    except (NoSuchScheduleError, RunSkippedError, ScheduleSuspendedError) as error:
        raise SetupError(str(error)) from error
    return changed(fired(context().session, schedule.name, job_id, queue))


@pages.post("/schedules/suspend")
def suspend() -> ResponseReturnValue:
    return changed(change_schedule(inspect(), _named(), "suspend"))


@pages.post("/schedules/resume")
def resume() -> ResponseReturnValue:
    return changed(change_schedule(inspect(), _named(), "resume"))


@pages.get("/schedules/deletion")
def deletion() -> str:
    return render_template("schedule_deletion.html", schedule=_named(), given=_search())


@pages.post("/schedules/delete")
def delete() -> ResponseReturnValue:
    back = links.link("schedules.page", **_search())
    return changed(change_schedule(inspect(), _named(), "delete"), then=back)


def _search() -> dict[str, str]:
    return {name: request.values.get(name, "").strip() for name in ("prefix", "queue")}


def _named() -> admin.ScheduleRow:
    return admin.find(
        inspect(), links.named("name"), links.name_in(request.values.get("group", admin.STORED))
    )
