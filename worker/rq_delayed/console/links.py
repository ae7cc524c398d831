"""Carries ids and names through URLs and forms. They may hold any bytes, which a browser would alter."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from flask import request, url_for

from rq_delayed.admin.inspection import JobRow
from rq_delayed.errors import SetupError
from rq_delayed.logs.setup import escaped
from rq_delayed.model.text import raw

OR_EARLIER = "or_earlier"
"""In a list's address: if this page of it is empty, show the last one that is not."""


class Pick(NamedTuple):
    """A job as a page showed it."""

    state: str
    queue: str
    id: str
    mark: str


def ref(name: str) -> str:
    """A name in any script stays as it is, but for what a page or a form would alter."""
    return re.sub(r"[^!-$&-~]", _encoded, name)


def _encoded(found: re.Match[str]) -> str:
    character, is_at_an_end = found[0], found.start() in (0, len(found.string) - 1)
    is_kept = character not in " %" and escaped(character) == character
    return character if is_kept and not (is_at_an_end and character.isspace()) else quote(raw(character))


def name_in(reference: str) -> str:
    return unquote(reference, errors="surrogateescape")


def named(parameter: str) -> str:
    if not (name := name_in(request.values.get(parameter, ""))):
        raise SetupError(f"the {parameter} is missing")
    return name


def link(endpoint: str, **values: object) -> str:
    """Leaves out what is empty."""
    return url_for(endpoint, **{name: value for name, value in values.items() if value})  # type: ignore[arg-type]


def pick(job: JobRow) -> str:
    return " ".join(map(ref, (job.state, job.queue, job.id, job.mark)))


def picked() -> list[Pick]:
    picks = [list(map(name_in, each.split(" "))) for each in request.form.getlist("job")]
    if any(len(parts) != len(Pick._fields) for parts in picks):
        raise SetupError("the selection can't be read: load the page again")
    return [Pick(*parts) for parts in picks]


def start() -> int:
    """Where a page of a long list begins."""
    return min(max(0, request.args.get("start", 0, type=int)), 2**53)
