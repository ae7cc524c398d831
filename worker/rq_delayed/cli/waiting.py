"""`show --wait`: follows a batch or a job to its end, with a bar on a terminal."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import click

from rq_delayed.admin.batches import require_batch
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.job_details import read_progress
from rq_delayed.admin.listings import ENDED
from rq_delayed.logs.setup import escaped

LOOK_SECONDS = 0.25
BAR_CHARACTERS, WORDS_CHARACTERS = 30, 44


@dataclass(frozen=True)
class _Look:
    fraction: float | None
    words: str
    has_ended: bool


def wait_for_batch(inspector: Inspector, batch_id: str) -> None:
    def look() -> _Look:
        batch = require_batch(inspector, batch_id)
        counts = batch.counts
        words = f"{batch.ended:,} of {counts.total:,}" + (
            f", {counts.failed:,} failed" if counts.failed else ""
        )
        has_ended = batch.state not in ("open", "running", "canceling")
        return _Look(batch.ended / counts.total if counts.total else None, words, has_ended)

    _follow(look)


def wait_for_job(inspector: Inspector, job_id: str) -> None:
    def look() -> _Look:
        found, progress = inspector.locate(job_id), read_progress(inspector, job_id)
        state = found[1] if found else "gone"
        words = f"{state}, {progress}" if progress else state
        return _Look(progress.fraction if progress else None, words, state in (*ENDED, "gone"))

    _follow(look)


def _follow(look: Callable[[], _Look]) -> None:
    while True:
        seen = look()
        if sys.stderr.isatty():
            bar = "#" * int(BAR_CHARACTERS * (seen.fraction or 0))
            words = escaped(seen.words)[:WORDS_CHARACTERS]
            click.echo(
                f"\r[{bar:-<{BAR_CHARACTERS}}] {words:<{WORDS_CHARACTERS}}", nl=seen.has_ended, err=True
            )
        if seen.has_ended:
            return
        time.sleep(LOOK_SECONDS)
