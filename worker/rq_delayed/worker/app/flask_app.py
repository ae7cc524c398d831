"""Gives each job an app context of its own, where the app's command holds one open around `work()`."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import deepcopy

import flask

log = logging.getLogger(__name__)


def context_for_each_job() -> Callable[[], AbstractContextManager[object]] | None:
    """Jobs that shared the command's would share `g`, and the database sessions that are tied to it."""
    if not flask.has_app_context():
        return None
    app_context = flask.current_app.app_context
    inherited = {}
    for name, value in vars(flask.g._get_current_object()).items():
        try:
            inherited[name] = deepcopy(value)
        except Exception:  # such as a connection, which jobs must not share
            log.warning("Jobs won't see flask.g.%s, which can't be copied for each of them", name)

    def make() -> AbstractContextManager[object]:
        context = app_context()
        vars(context.g).update(deepcopy(inherited))
        return context

    return make
