"""Batches, and one batch."""

from flask import Blueprint, abort, render_template
from flask.typing import ResponseReturnValue

from rq_delayed.admin.batches import BatchRow, list_batches, read_batch, read_batch_details
from rq_delayed.admin.job_changes import cancel_batch, describe_stranded, stranded_by_canceling
from rq_delayed.console import links
from rq_delayed.console.context import changed, context, inspect

pages = Blueprint("batches", __name__)

BATCHES_PER_PAGE = 50


@pages.get("/batches")
def page() -> str:
    inspector, start = inspect(), links.start()
    rows, total = list_batches(inspector, start, BATCHES_PER_PAGE)
    return render_template(
        "batches.html", now=inspector.now, batches=rows, total=total, start=start, size=BATCHES_PER_PAGE
    )


@pages.get("/batch")
def batch() -> str:
    inspector, found = inspect(), _named()
    return render_template(
        "batch.html", now=inspector.now, batch=found, details=read_batch_details(inspector, found)
    )


@pages.get("/batch/cancellation")
def cancellation() -> str:
    found = _named()
    stranding = describe_stranded(stranded_by_canceling(context().session, found))
    return render_template("batch_cancellation.html", batch=found, stranding=stranding)


@pages.post("/batch/cancel")
def cancel() -> ResponseReturnValue:
    found = _named()
    return changed(cancel_batch(context().session, found), then=links.link("batches.batch", id=found.id))


def _named() -> BatchRow:
    if not (found := read_batch(inspect(), batch_id := links.named("id"))):
        abort(404, f"There is no batch {batch_id!r}. It may have expired.")
    return found
