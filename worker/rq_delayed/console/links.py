"""Carries ids and names through URLs and forms. They may hold any bytes, which a browser would alter."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from flask import request, url_for

from rq_delayed.admin.inspection import JobRow
from rq_delayed.errors import SetupError


class Pick(NamedTuple):
    """A job as a page showed it."""

    state: str
    queue: str
    id: str
    mark: str


def ref(name: str) -> str:
    """An ordinary name stays as it is."""
    return re.sub(r"[^!-$&-~]", lambda odd: quote(odd[0], errors="surrogateescape"), name)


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
