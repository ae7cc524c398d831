"""The limits and pauses of a chaos run, set as a person would."""

import random
import time
from dataclasses import dataclass

from chaos.workload import HELD, LIMITS
from rq_delayed import DelayedQueue


@dataclass(frozen=True)
class Pause:
    """A time in which the queue was surely paused."""

    queue: str
    start: float
    end: float


class Rules:
    def __init__(self, redis, redis_is_up, seed):
        self._queues = {name: DelayedQueue(name, connection=redis) for name in (*LIMITS, HELD, "default")}
        self._redis_is_up, self._rng, self.pauses = redis_is_up, random.Random(f"{seed} pauses"), []
        self._queues[HELD].pause()
        for name, limits in LIMITS.items():
            queue = self._queues[name]
            queue.limit(rate=_rate(limits.rate), concurrency=limits.concurrency)
            queue.limit(rate=_rate(limits.key_rate), concurrency=limits.key_concurrency, per_key=True)

    def pause(self):
        """Returns once the pause is over: by itself, or by a resume."""
        queue = self._queues[self._rng.choice([*LIMITS, "default"])]
        seconds, ends_by_itself = self._rng.uniform(0.5, 2), self._rng.random() < 0.5
        with self._redis_is_up:
            asked = time.time()
            queue.pause(seconds if ends_by_itself else None)
            self.pauses.append(Pause(queue.name, time.time(), asked + seconds))
        time.sleep(seconds)
        if not ends_by_itself:
            with self._redis_is_up:
                queue.resume()

    def lift(self):
        self._queues[HELD].resume()
        for name in LIMITS:
            self._queues[name].clear_limits()


def _rate(starts):
    return starts and f"{starts}/s"
