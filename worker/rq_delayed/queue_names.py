"""Notices a list of queues that was typed as one name."""

import re


def doubt_about_queue(name: str) -> str | None:
    """Only a warning, because RQ allows such a name. The operator's status has the same rule."""
    if separator := re.search(r"[,\s]", name):
        return (
            f"{name!r} is one queue, with {separator[0]!r} in its name: if you meant several, list them apart"
        )
    return None
