"""Lateness and duration, kept in Redis so that a timer can report them with no worker alive."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping

from redis import RedisError

from rq_delayed.model import keys
from rq_delayed.store.session import Session
from rq_delayed_protocol.details import Histogram

# They name fields in Redis, so a bound can be added but never removed.
BOUNDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800, 7200)
_LABELS = (*map(str, BOUNDS), "+Inf")


class Histograms:
    """Gathers a job process's observations, so that they cost no Redis command each."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._observed: dict[tuple[str, str], list[float]] = defaultdict(list)

    def observe(self, queue: str, name: str, seconds: float) -> None:
        self._observed[queue, name].append(seconds)

    def save(self) -> None:
        """Drops them if Redis fails: trying again could count them twice."""
        if not self._observed:
            return
        writes = self._session.redis.pipeline(transaction=False)
        for (queue, name), observed in self._observed.items():
            counts: dict[int, int] = defaultdict(int)
            for seconds in observed:
                counts[bisect_left(BOUNDS, seconds)] += 1
            for bucket, count in counts.items():
                writes.hincrby(keys.stats(queue), f"{name}:{_LABELS[bucket]}", count)
            writes.hincrbyfloat(keys.stats(queue), f"{name}:sum", sum(observed))
        self._observed.clear()
        try:
            writes.execute()
        except RedisError as error:
            self._session.note(error)


def histogram_of(stats: Mapping[str, float], name: str) -> Histogram:
    buckets = {label: int(stats.get(f"{name}:{label}", 0)) for label in _LABELS}
    return Histogram(buckets=buckets, sum=stats.get(f"{name}:sum", 0.0))
