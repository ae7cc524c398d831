"""What every view needs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from flask import current_app, flash, redirect, request, url_for
from werkzeug import Response

from rq_delayed.admin.inspection import Inspector
from rq_delayed.console.bulk import BulkChanges
from rq_delayed.console.settings import Settings
from rq_delayed.errors import SetupError
from rq_delayed.logs.setup import escaped
from rq_delayed.store.session import Session

log = logging.getLogger("rq_delayed.console")


@dataclass(frozen=True)
class Context:
    session: Session
    settings: Settings
    changes: BulkChanges


def context() -> Context:
    found: Context = current_app.extensions["console"]
    return found


def inspect() -> Inspector:
    return Inspector(context().session, hides_arguments=context().settings.hides_arguments)


@contextmanager
def as_mistake() -> Iterator[None]:
    """Around code that reads what a person has typed, and raises ValueError with a message for them."""
    try:
        yield
    except ValueError as error:
        raise SetupError(str(error)) from error


def referring_page() -> str:
    """Only the path and the query, so that it can't lead to another site."""
    if not request.referrer:
        return url_for("overview.page")
    with as_mistake():
        parts = urlsplit(request.referrer)
    return "/" + parts.path.lstrip("/\\") + (f"?{parts.query}" if parts.query else "")


def go_back() -> Response:
    return redirect(referring_page(), 303)


def changed(what: str, *, then: str | None = None) -> Response:
    """Logs a change, and tells of it on the page `then`, or else on the one that it came from."""
    log.info("%s, for %s", escaped(what), request.remote_addr)
    flash(f"{what[:300]}.", "done")
    return redirect(then, 303) if then else go_back()
