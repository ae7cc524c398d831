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
    """The job's id."""
    queue: str
    """The name of the job's queue."""
    func_name: str | None
    """The dotted path of the job's function, or None if the job's data can't be read."""
    args: tuple[Any, ...]
    """The positional arguments with which the function was called."""
    kwargs: dict[str, Any]
    """The keyword arguments with which the function was called."""
    at: datetime
    """When the job ran, by the test's clock."""
    status: str
    """How the run ended: "finished", "failed", "retried", "repeated" or "snoozed". It is "handed_back" if
    the job went back to its queue at a checkpoint, and "dropped" if the job was canceled or deleted while
    it ran."""
    result: Any
    """The very object that the job returned."""
    exception: BaseException | None
    """The very exception that the job raised, or None."""


class TooManyRunsError(Exception):
    """Raised when one call of `run` or `advance` has run more than `max_runs` jobs."""


def too_many(runs: Sequence[Run], *, is_ahead_of_python: bool) -> TooManyRunsError:
    [(func_name, count)] = Counter(run.func_name for run in runs).most_common(1)
    message = f"{len(runs):,} jobs ran in one call, {count:,} of them {func_name}. "
    if (runs[-1].at - runs[-2:][0].at).total_seconds() < 1:
        message += "Time has all but stopped, so a job may be enqueueing itself for ever. "
        if is_ahead_of_python:
            message += "If it schedules itself from datetime.now(), which is behind, pass clock=. "
    return TooManyRunsError(message + "If this many are meant, raise max_runs")
