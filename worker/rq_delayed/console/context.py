"""What every view needs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote, unquote_plus, urlencode, urlsplit

from flask import current_app, g, redirect, request, url_for
from werkzeug import Response

from rq_delayed.admin.change_log import ChangeLog, Report
from rq_delayed.admin.inspection import Inspector
from rq_delayed.console import drafts
from rq_delayed.console.bulk import BulkChanges
from rq_delayed.console.settings import Settings
from rq_delayed.console.visits import Visits
from rq_delayed.errors import SetupError
from rq_delayed.logs.setup import escaped
from rq_delayed.store.session import Session

log = logging.getLogger("rq_delayed.console")


@dataclass(frozen=True)
class Context:
    session: Session
    settings: Settings
    changes: BulkChanges
    visits: Visits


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
    return local_page(request.referrer or "")


def local_page(address: str) -> str:
    """Only the path and the query, so that it can't lead to another site. It has no token and no draft."""
    try:
        parts = urlsplit(address)
    except ValueError:
        address = ""
    if not address:
        return url_for("overview.page")
    page = quote("/" + parts.path.lstrip("/\\") + f"?{parts.query}", safe="/?%&=+:@,;!$*")
    return with_query(page, token=None, **{drafts.PARAMETER: None})


def with_query(page: str, **values: object) -> str:
    """Sets these parameters, or with None removes them."""
    path, _, query = page.partition("?")
    kept = [each for each in query.split("&") if each and unquote_plus(each.partition("=")[0]) not in values]
    kept += [urlencode({name: value}) for name, value in values.items() if value is not None]
    return f"{path}?{'&'.join(kept)}" if kept else path


def change_log() -> ChangeLog:
    """The peer is the socket's own: the server is told of no proxy, so no header can stand in for it."""
    settings, peer, name = context().settings, request.remote_addr or "", ""
    if settings.user_header and settings.trusts(peer):
        sent = request.headers.get(settings.user_header, "")
        name = sent.encode("latin-1").decode(errors="replace").strip()  # WSGI has read its bytes as Latin-1
    return ChangeLog(context().session, name or peer, "console")


def tell(message: str, kind: str = "done") -> None:
    """On the page that follows this change, and any repeat of it."""
    g.message = message, kind


def changed(report: Report, *, then: str | None = None) -> Response:
    """Records a change, and tells of it on the page `then`, or else on the one that it came from."""
    changes = change_log()
    log.info("%s", escaped(f"{report.what}, for {changes.who}"))
    changes.record(report)
    tell(str(report), "done" if report.has_changed and not report.caveat else "note")
    return redirect(then or referring_page(), 303)
