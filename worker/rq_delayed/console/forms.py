"""What happens around every view: a change is made once, and a refused form comes back as it was sent."""

import logging
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

from flask import Flask, flash, g, redirect, request
from flask.typing import ResponseReturnValue
from redis import RedisError
from werkzeug import Response
from werkzeug.datastructures import ImmutableMultiDict

from rq_delayed.console import drafts, once
from rq_delayed.console.context import referring_page, tell, with_query
from rq_delayed.console.drafts import Draft, Drafts, FieldError
from rq_delayed.errors import SetupError
from rq_delayed.model.words import sentence
from rq_delayed.store.errors import describe

log = logging.getLogger(__name__)

MESSAGE_CHARACTERS = 600  # it travels in the cookie
MOST_PARAMETERS = 16
REPEATED = "That form had been sent before, so nothing more was done. The first time:"


@dataclass(frozen=True)
class _Answer:
    location: str
    message: tuple[str, str] | None  # with its kind


def install(app: Flask) -> None:
    """Call it once the views are registered."""
    forms = _Forms()
    app.jinja_env.globals.update(
        ticket=forms.ticket,
        typed=drafts.typed,
        was_ticked=drafts.was_ticked,
        take_mistake=drafts.take_mistake,
        other_mistakes=drafts.other_mistakes,
    )
    for endpoint, view in app.view_functions.items():
        if endpoint != "static" and not endpoint.startswith("guard."):
            app.view_functions[endpoint] = wraps(view)(partial(forms.serve, view))


class _Forms:
    def __init__(self) -> None:
        self._tickets, self._drafts = once.Tickets[_Answer](), Drafts()

    def ticket(self) -> str:
        if "ticket" not in g:
            g.ticket = self._tickets.issue()
        return str(g.ticket)

    def serve(self, view: Any, **parts: str) -> ResponseReturnValue:
        if request.method not in ("GET", "HEAD"):
            return self._change(partial(view, **parts))
        drafts.show(self._drafts.get(request.args.get(drafts.PARAMETER, "")))
        return _look(partial(view, **parts))

    def _change(self, view: Any) -> Response:
        form = (request.full_path, list(request.form.lists()))
        try:
            answer, is_repeat = self._tickets.once(
                request.form.get(once.FIELD, ""), form, partial(self._answer, view)
            )
        except SetupError as error:
            name = error.name if isinstance(error, FieldError) else None
            answer, is_repeat = self._refuse(sentence(str(error)), name), False
        if answer.message:
            text, kind = answer.message
            if len(text) > MESSAGE_CHARACTERS:
                text = f"{text[:MESSAGE_CHARACTERS]}…"
            flash(*((f"{REPEATED} {text}", "note") if is_repeat else (text, kind)))
        return redirect(answer.location, 303)

    def _answer(self, view: Any) -> _Answer:
        try:
            return _Answer(view().location, g.get("message"))
        except RedisError as error:  # Only its reply may be lost, so this too is an answer to keep.
            log.warning("A change failed, and may have been made in part: %s", describe(error))
            return self._refuse(f"Redis failed, so that may not have been done. {describe(error)}")

    def _refuse(self, message: str, name: str | None = None) -> _Answer:
        page = referring_page()
        if request.referrer:
            mistakes = {name: message[:MESSAGE_CHARACTERS]} if name else {}
            draft = self._drafts.keep(Draft(request.form.to_dict(flat=False), mistakes))
            page = with_query(page, **{drafts.PARAMETER: draft})
            if name:
                return _Answer(page, None)
        tell(message, "mistake")
        return _Answer(page, g.message)


def _look(view: Any) -> ResponseReturnValue:
    """A page with a mistake in its address is shown without the parameters that are at fault.

    A parameter is at fault if the mistake goes away without it. That way no view has to say which it is.
    """
    found = _try(view)
    if not isinstance(found, SetupError):
        return found
    first, given, mistakes = found, request.args, dict[str, str]()
    while isinstance(found, SetupError):
        error = found
        for name in reversed([name for name in given if name not in mistakes][:MOST_PARAMETERS]):
            message = f"{sentence(str(error))[:MESSAGE_CHARACTERS]} This filter was left out."
            tried = mistakes | {name: message}
            request.args = ImmutableMultiDict({key: given[key] for key in given if key not in tried})
            vars(request).pop("values", None)  # which is cached
            drafts.show(Draft({key: [given[key]] for key in tried}, tried))
            g.lacks_a_filter = True
            found = _try(view)
            if not (isinstance(found, SetupError) and found.args == error.args):
                mistakes = tried
                break
        else:
            drafts.show(Draft())
            raise first
    return (found, 400) if isinstance(found, str) else found


def _try(view: Any) -> ResponseReturnValue | SetupError:
    try:
        page: ResponseReturnValue = view()
    except SetupError as error:
        return error
    return page
