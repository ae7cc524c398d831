"""Replaces standard output and error with streams that can't be closed, and never block for good."""

import sys

from rq_delayed.logs.streams import protected


def protect() -> None:
    """Call it before anything keeps a reference to `sys.stdout` or `sys.stderr`."""
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if stream := getattr(sys, name):
            replacement = protected(stream, descriptor)
            setattr(sys, name, replacement)
            setattr(sys, f"__{name}__", replacement)
