"""A bar for whatever makes a person wait."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import click

SHOW_AFTER_SECONDS = 0.3


def with_progress(label: str, total: int, steps: Iterable[int]) -> Iterator[int]:
    """Passes on the size of each step. The bar shows only on a terminal, and not for what is quick."""
    began, done, bar = time.monotonic(), 0, None
    with ExitStack() as shown:
        for step in steps:
            done += step
            if bar is None and time.monotonic() - began > SHOW_AFTER_SECONDS and sys.stderr.isatty():
                bar = shown.enter_context(
                    click.progressbar(length=total, label=label, show_pos=True, file=sys.stderr)
                )
            if bar is not None:
                bar.update(min(done, total) - bar.pos)
            yield step
