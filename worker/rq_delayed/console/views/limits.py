"""Pauses and limits."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from rq_delayed.admin import flows as rules
from rq_delayed.api.limits import parse_limits
from rq_delayed.console import links
from rq_delayed.console.context import as_mistake, changed, context, inspect
from rq_delayed.errors import SetupError
from rq_delayed.model.times import parse_distance
from rq_delayed.rq_adapter.labels import as_label
from rq_delayed.store.flow import rules as flows
from rq_delayed.store.load.reading import read_load

pages = Blueprint("limits", __name__)

QUEUES_PER_PAGE = 100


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
    with as_mistake():
        length = parse_distance(typed, needs_unit=True) if typed else None
    if length is not None and not length:
        raise SetupError("a pause must last more than 0. Leave it empty to pause until you resume")
    flows.pause(context().session.redis, queue, length)
    return changed(f"Paused {queue} " + (f"for {typed}" if typed else "until it is resumed"))


@pages.post("/queue/resume")
def resume() -> ResponseReturnValue:
    queue = links.named("queue")
    if flows.resume(context().session.redis, queue):
        return changed(
            f"Ended any pause by hand of {queue}, but the resource pauses it: set its `paused` to false there"
        )
    return changed(f"Resumed {queue}")


@pages.post("/queue/limit")
def limit() -> ResponseReturnValue:
    queue, scope, key = links.named("queue"), request.form.get("scope"), _typed("key")
    if (scope == "key") != bool(key):
        raise SetupError("to limit one key, choose that and give the key")
    typed = {name: _typed(name) for name in ("rate", "concurrency")}
    with as_mistake():
        limits = parse_limits(typed["rate"], typed["concurrency"], per_key=scope == "each")
        flows.set_limits(context().session.redis, queue, limits, key and as_label("a key", key))
    whose = f"the key {key} of " if key else "each key of " if scope == "each" else ""
    return changed(
        f"Limited {whose}{queue}: {', '.join(f'{name} {value}' for name, value in typed.items() if value)}"
    )


@pages.post("/queue/clear")
def clear() -> ResponseReturnValue:
    queue, key = links.named("queue"), links.named("key") if "key" in request.form else None
    flow = read_load(context().session, [queue]).queues[queue].flow
    before = "; ".join(rules.describe_limits(flow)) if flow and not key else ""
    flows.clear_limits(context().session.redis, queue, key)
    return changed(
        f"Cleared the limits set by hand on {f'the key {key} of ' if key else ''}{queue}"
        + (before and f". It had: {before}")
    )


def _typed(name: str) -> str | None:
    return request.form.get(name, "").strip() or None
