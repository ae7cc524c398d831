"""All queues at a glance, and one queue."""

from typing import Any

from flask import Blueprint, render_template, request

from rq_delayed.admin import flows
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.overview import read_overview
from rq_delayed.console import charts, health, links
from rq_delayed.console.context import inspect
from rq_delayed.store.load.history import read_history

pages = Blueprint("overview", __name__)

QUEUES_PER_PAGE = 50


@pages.get("/")
def page() -> str:
    inspector, start = inspect(), links.start()
    total = len(inspector.queues)
    named = inspector.queues[start : start + QUEUES_PER_PAGE] if total > QUEUES_PER_PAGE else []
    return render_template(
        "overview.html", start=start, size=QUEUES_PER_PAGE, total=total, **_read(inspector, named)
    )


@pages.get("/queue")
def queue() -> str:
    inspector, name = inspect(), links.named("queue")
    return render_template(
        "queue.html", own_limits=flows.own_limits(inspector.redis, name), **_read(inspector, [name])
    )


def _read(inspector: Inspector, named: list[str]) -> dict[str, Any]:
    span = charts.SPANS.get(request.args.get("span", ""), charts.SPANS["day"])
    overview = read_overview(inspector, named, span.horizons)
    histories = read_history(
        inspector.redis, [each.name for each in overview.queues], inspector.now, span.minutes
    )
    return {
        "now": inspector.now,
        "overview": overview,
        "span": span,
        "concerns": health.concerns(overview, histories),
        "attempts": charts.attempts(list(histories.values()), span),
        "waiting": charts.waiting(list(histories.values()), span),
        "due": charts.due([each.load.due_within for each in overview.queues], span),
        "small_charts": {name: charts.attempts([history], span) for name, history in histories.items()},
        "describe": flows.describe,
    }
