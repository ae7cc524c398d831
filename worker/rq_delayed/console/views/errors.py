"""Failed jobs by group, and one group."""

from flask import Blueprint, render_template

from rq_delayed.admin.error_groups import name_group, read_error_groups
from rq_delayed.admin.job_details import read_job_details
from rq_delayed.admin.search import Search
from rq_delayed.console import links
from rq_delayed.console.context import inspect
from rq_delayed.console.filters import Filters
from rq_delayed.console.views.jobs import SEARCH_SECONDS, read_page

pages = Blueprint("errors", __name__)

GROUPS_PER_PAGE = 50


@pages.get("/errors")
def page() -> str:
    inspector, filters = inspect(), Filters.of_request()
    wanted = filters.as_filter(["failed"])
    return render_template(
        "errors.html",
        now=inspector.now,
        found=read_error_groups(inspector, wanted, seconds=SEARCH_SECONDS),
        group_name=name_group(inspector, wanted),
        filters=filters.given,
        queues=inspector.queues,
        start=links.start(),
        size=GROUPS_PER_PAGE,
    )


@pages.get("/errors/<group_id>")
def group(group_id: str) -> str:
    inspector = inspect()
    filters = Filters(Filters.of_request().given | {"state": "failed", "group": group_id})
    wanted = filters.as_filter(["failed"])
    search = Search(inspector, wanted)
    groups = read_error_groups(inspector, wanted, seconds=SEARCH_SECONDS)
    found = next(iter(groups.groups), None)
    details = found and read_job_details(inspector, found.last_job)
    return render_template(
        "group.html",
        now=inspector.now,
        group=found,
        found=groups,
        traceback=details.attempts[-1].traceback if details and details.attempts else None,
        filters=filters.given,
        **read_page(search),
    )
