"""Retries whose intervals grow."""

import math
import random
from datetime import timedelta

from rq import Retry

from rq_delayed.model.durations import as_duration

MOST_RETRIES = 1000
_SECOND = timedelta(seconds=1)
_chance = random.SystemRandom()  # an app that seeds `random` would give all its jobs the same jitter


def backoff(
    max: int, *, first: timedelta | float = 2, longest: timedelta | float = 3600, factor: float = 2
) -> Retry:
    """Returns an `rq.Retry` for `max` retries, with waits that grow by `factor` from `first` to `longest`.

    Each wait is drawn at random between half of its step and the whole, so that jobs which failed together
    don't come back together. Call it for each job, because jobs that share one `Retry` get the same waits.
    """
    if type(max) is not int or not 1 <= max <= MOST_RETRIES:
        raise ValueError(f"max is a whole number from 1 to {MOST_RETRIES:,}, not {max!r}")
    if not isinstance(factor, int | float) or not 1 <= factor < math.inf:
        raise ValueError(f"factor is a number of at least 1, not {factor!r}")
    start = as_duration("first", first, least=_SECOND)
    step, ceiling = start.total_seconds(), as_duration("longest", longest, least=start).total_seconds()
    intervals = []
    for _ in range(max):
        intervals.append(_chance.randint(math.ceil(step / 2), math.floor(step)))  # RQ keeps whole seconds
        step = min(step * factor, ceiling)
    return Retry(max=max, interval=intervals)
