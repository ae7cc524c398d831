"""Checks the names that people type."""

import re

from rq_delayed.errors import SetupError


def doubt_about_queue(name: str) -> str | None:
    """Only a warning, because RQ allows such a name. The operator's status has the same rule."""
    if separator := re.search(r"[,\s]", name):
        return (
            f"{name!r} is one queue, with {separator[0]!r} in its name: if you meant several, list them apart"
        )
    return None


def require_utf_8(*names: str | None) -> None:
    """For a name that goes to RQ's own code, which can store no other."""
    for name in filter(None, names):
        if re.search(r"[\ud800-\udfff]", name):
            raise SetupError(f"{name!r} is not UTF-8: check the encoding of the terminal or the script")
