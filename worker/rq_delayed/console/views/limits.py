"""Pauses and limits."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from rq_delayed.admin import flows as rules
from rq_delayed.admin import rule_changes
from rq_delayed.admin.rule_changes import Scope
from rq_delayed.api.limits import parse_limits
from rq_delayed.console import links
from rq_delayed.console.context import changed, inspect
from rq_delayed.console.drafts import FieldError, in_field
from rq_delayed.errors import SetupError
from rq_delayed.model.times import parse_distance
from rq_delayed.rq_adapter.labels import as_label
from rq_delayed.store.load.reading import read_load

pages = Blueprint("limits", __name__)

QUEUES_PER_PAGE = 100


@pages.app_context_processor
def _words_for_limits() -> dict[str, object]:
    return {"describe_limit": rules.describe_limit}


@pages.get("/limits")
def page() -> str:
    inspector, start = inspect(), links.start()
    load = read_load(inspector.session, inspector.queues[start : start + QUEUES_PER_PAGE])
    return render_template(
        "limits.html",
        queues=load.queues,
        rules=rules,
        start=start,
        size=QUEUES_PER_PAGE,
        total=len(inspector.queues),
    )


@pages.post("/queue/pause")
def pause() -> ResponseReturnValue:
    queue, typed = links.named("queue"), _typed("for")
    with in_field("for"):
        length = parse_distance(typed, needs_unit=True) if typed else None
        if length is not None and not length:
            raise ValueError("a pause must last more than 0. Leave it empty to pause until you resume")
    return changed(rule_changes.pause(inspect(), queue, length))


@pages.post("/queue/resume")
def resume() -> ResponseReturnValue:
    report, _ = rule_changes.resume(inspect(), links.named("queue"))
    return changed(report)


@pages.post("/queue/limit")
def limit() -> ResponseReturnValue:
    queue, scope, key = links.named("queue"), request.form.get("scope"), _typed("key")
    rate, concurrency, is_per_key = _typed("rate"), _typed("concurrency"), scope == "each"
    if concurrency:
        with in_field("concurrency"):
            parse_limits(None, concurrency, per_key=is_per_key)
    with in_field("rate"):
        limits = parse_limits(rate, concurrency, per_key=is_per_key)
    if (scope == "key") != bool(key):
        raise FieldError("key", "to limit one key, choose that and give the key")
    with in_field("key"):
        key = key and as_label("a key", key)
    return changed(rule_changes.limit(inspect(), queue, limits, key))


@pages.get("/queue/clearing")
def clearing() -> str:
    queue = links.named("queue")
    limits = rule_changes.set_by_hand(inspect(), Scope(queue))
    return render_template("limits_clearing.html", queue=queue, limits=limits)


@pages.post("/queue/clear")
def clear() -> ResponseReturnValue:
    queue, key = links.named("queue"), links.named("key") if "key" in request.form else None
    if (name := request.form.get("only")) not in (None, *rules.LIMIT_WORDS):
        raise SetupError("there is no such limit")
    back = None if key or name else links.link("overview.queue", queue=links.ref(queue))
    return changed(rule_changes.clear(inspect(), Scope(queue, key, name)), then=back)


def _typed(name: str) -> str | None:
    return request.form.get(name, "").strip() or None
