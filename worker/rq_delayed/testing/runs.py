"""What a test gets to see of its jobs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Run:
    """One run of one job. A job that is retried or repeated has several."""

    job_id: str
    queue: str
    func_name: str | None  # None if the job's data can't be read
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    at: datetime
    """When it ran, by the test's clock."""
    status: str
    """One of finished, failed, retried, repeated, snoozed, handed_back (at a checkpoint) and dropped.

    A run is dropped if its job was canceled or deleted while it ran.
    """
    result: Any
    """The very object that the job returned."""
    exception: BaseException | None


class TooManyRunsError(Exception):
    """One call of `run` or `advance` has run more than `max_runs` jobs."""


def too_many(runs: Sequence[Run], *, is_ahead_of_python: bool) -> TooManyRunsError:
    [(func_name, count)] = Counter(run.func_name for run in runs).most_common(1)
    message = f"{len(runs):,} jobs ran in one call, {count:,} of them {func_name}. "
    if (runs[-1].at - runs[-2:][0].at).total_seconds() < 1:
        message += "Time has all but stopped, so a job may be enqueueing itself for ever. "
        if is_ahead_of_python:
            message += "If it books itself from datetime.now(), which is behind, pass clock=. "
    return TooManyRunsError(message + "If this many are meant, raise max_runs")
