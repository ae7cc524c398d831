"""All queues at a glance, and one queue."""

from difflib import get_close_matches
from typing import Any

from flask import Blueprint, render_template, request

from rq_delayed.admin import flows
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.overview import read_overview
from rq_delayed.console import charts, links
from rq_delayed.console.context import inspect
from rq_delayed.model import keys
from rq_delayed.model.text import raw
from rq_delayed.store.load.history import read_history

pages = Blueprint("overview", __name__)

QUEUES_PER_PAGE = CONCERNS_PER_PAGE = 50
MOST_COMPARED = 100  # characters


@pages.get("/")
def page() -> str:
    start = links.start()
    shown = _read(inspect(), [], slice(start, start + QUEUES_PER_PAGE))
    return render_template("overview.html", start=start, size=QUEUES_PER_PAGE, **shown)


@pages.get("/queue")
def queue() -> tuple[str, int]:
    inspector, name = inspect(), links.named("queue")
    shown = _read(inspector, [name], slice(None))
    [row], is_served = shown["overview"].queues, not shown["overview"].verdict.unserved
    is_listed = inspector.redis.sismember(keys.QUEUES, raw(keys.queue(name)))
    if not (is_listed or is_served or row.load.flow or any(row.counts.values())):
        alike = get_close_matches(name[:MOST_COMPARED], inspector.queues)
        return render_template("no_queue.html", name=name, alike=alike), 404
    return render_template("queue.html", own_limits=flows.own_limits(inspector.redis, name), **shown), 200


@pages.get("/concerns")
def concerns() -> str:
    verdict, start = read_overview(inspect(), page=slice(0)).verdict, links.start()
    return render_template("concerns.html", verdict=verdict, start=start, size=CONCERNS_PER_PAGE)


def _read(inspector: Inspector, named: list[str], page: slice) -> dict[str, Any]:
    span = charts.SPANS.get(request.args.get("span", ""), charts.SPANS["day"])
    overview = read_overview(inspector, named, span.horizons, page)
    histories = read_history(
        inspector.redis, [each.name for each in overview.queues], inspector.now, span.minutes
    )
    return {
        "now": inspector.now,
        "overview": overview,
        "span": span,
        "attempts": charts.attempts(list(histories.values()), span),
        "waiting": charts.waiting(
            list(histories.values()), span, sum(each.counts["waiting"] for each in overview.queues)
        ),
        "due": charts.due([each.load.due_within for each in overview.queues], overview.forecast, span),
        "small_charts": {name: charts.attempts([history], span) for name, history in histories.items()},
        "describe": flows.describe,
    }
