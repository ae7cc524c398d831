"""Lists of jobs, and one job."""

from typing import Any

from flask import Blueprint, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue
from rq.exceptions import NoSuchJobError

from rq_delayed.admin import job_changes
from rq_delayed.admin.batches import read_batch
from rq_delayed.admin.changes import Action
from rq_delayed.admin.error_groups import name_group
from rq_delayed.admin.job_details import read_job_details
from rq_delayed.admin.listings import STATES
from rq_delayed.admin.search import Search
from rq_delayed.console import links
from rq_delayed.console.context import as_mistake, changed, context, inspect, local_page, with_query
from rq_delayed.console.drafts import in_field
from rq_delayed.console.filters import Filters
from rq_delayed.errors import SetupError, TooLateError
from rq_delayed.model.times import has_passed, parse_due

pages = Blueprint("jobs", __name__)

JOBS_PER_PAGE = 50
SEARCH_SECONDS = 0.1


@pages.get("/jobs")
def page() -> ResponseReturnValue:
    inspector, filters = inspect(), Filters.of_request()
    if (text := filters.given.get("q")) and inspector.locate(text):
        return redirect(links.link("jobs.job", id=links.ref(text)))
    if text and read_batch(inspector, text):
        return redirect(links.link("batches.batch", id=text))
    wanted = filters.as_filter(["failed", *(state for state in STATES if state != "failed")])
    # Under a filter, a count of all jobs would be taken for those that a change takes.
    counts = (
        dict.fromkeys(STATES) if wanted.reads_jobs else inspector.totals(wanted.queues or inspector.queues)
    )
    return render_template(
        "jobs.html",
        now=inspector.now,
        filters=filters.given,
        group_name=name_group(inspector, wanted),
        counts=counts,
        queues=inspector.queues,
        **read_page(Search(inspector, wanted)),
    )


def read_page(search: Search) -> dict[str, Any]:
    """What the template of a list needs."""
    start = links.start()
    found = search.page(start, JOBS_PER_PAGE, seconds=SEARCH_SECONDS, newest_first=True)
    if start and not found.rows and found.is_last and links.OR_EARLIER in request.args:
        earlier = max(0, min(start, found.candidates) - 1) // JOBS_PER_PAGE * JOBS_PER_PAGE
        is_whole = found.all_match  # otherwise nothing says where the last match is
        abort(redirect(with_query(local_page(request.url), start=earlier if is_whole else None)))
    return {"page": found, "start": start, "size": JOBS_PER_PAGE, "actions": list(Action)}


@pages.get("/job")
def job() -> str:
    inspector, job_id = inspect(), links.named("id")
    if not (details := read_job_details(inspector, job_id)):
        abort(404, f"There is no job {job_id!r}. It may have expired, or have been deleted.")
    if move_to := request.args.get("move_to"):
        with as_mistake():
            due = parse_due(move_to)
        if has_passed(due):
            return render_template("move.html", now=inspector.now, job_id=job_id, due=due)
    return render_template(
        "job.html", now=inspector.now, details=details, job=details.job, actions=list(Action)
    )


@pages.post("/job/move")
def move() -> ResponseReturnValue:
    job_id, when = links.named("id"), request.form.get("when", "")
    with in_field("when"):
        due = parse_due(when)
    if has_passed(due) and "confirmed" not in request.form:
        return redirect(links.link("jobs.job", id=links.ref(job_id), move_to=due.isoformat()), 303)
    try:
        report = job_changes.move(context().session, job_id, due)
    except (NoSuchJobError, TooLateError) as error:
        raise SetupError(str(error)) from error
    return changed(report, then=links.link("jobs.job", id=links.ref(job_id)))
