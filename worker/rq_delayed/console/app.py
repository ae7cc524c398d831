"""Puts the console's guard, pages and error pages together."""

from flask import Flask, render_template
from flask.typing import ResponseReturnValue
from redis import RedisError
from werkzeug.exceptions import HTTPException

from rq_delayed.console import formats, forms, guard, links, once
from rq_delayed.console.bulk import BulkChanges
from rq_delayed.console.context import Context
from rq_delayed.console.settings import Settings
from rq_delayed.console.views import batches, changes, errors, jobs, limits, overview, schedules, workers
from rq_delayed.console.visits import Visits
from rq_delayed.errors import SetupError
from rq_delayed.model.words import sentence
from rq_delayed.store.errors import describe, is_permanent, refusal_in
from rq_delayed.store.session import Session


def create_app(session: Session, settings: Settings) -> Flask:
    app = Flask("rq_delayed.console")
    app.extensions["console"] = Context(session, settings, BulkChanges(), Visits(session))
    app.jinja_options = {"finalize": formats.as_text, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.add_extension(once.TicketInEveryForm)
    app.jinja_env.filters.update(formats.FILTERS, ref=links.ref, name_in=links.name_in, pick=links.pick)
    app.jinja_env.globals.update(link=links.link, can_change=not settings.is_read_only)
    guard.install(app, settings)
    for view in (overview, errors, jobs, batches, workers, schedules, limits, changes):
        app.register_blueprint(view.pages)
    forms.install(app)
    app.register_error_handler(RedisError, _show_outage)
    app.register_error_handler(SetupError, _show_mistake)
    app.register_error_handler(HTTPException, _show_refusal)
    for name in app.jinja_env.list_templates():  # so that no page is slow the first time
        app.jinja_env.get_template(name)
    return app


def _show_outage(error: RedisError) -> ResponseReturnValue:
    title = "Redis refused a request" if is_permanent(error) or refusal_in(error) else "Redis doesn't answer"
    return render_template("outage.html", title=title, cause=describe(error)), 503


def _show_mistake(error: SetupError) -> ResponseReturnValue:
    return render_template("refusal.html", title="That can't be shown", reason=sentence(str(error))), 400


def _show_refusal(error: HTTPException) -> ResponseReturnValue:
    return render_template("refusal.html", title=error.name, reason=error.description), error.code or 500
