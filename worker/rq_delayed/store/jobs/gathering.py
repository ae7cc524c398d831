"""Gathers the new jobs of several callers, to store them together. A bad one fails no other."""

from contextvars import ContextVar

from redis import Redis, RedisError, ResponseError
from rq import Queue
from rq.job import Job

from rq_delayed.store.jobs.entries import Entry, entry_of, script_slices, size_of, store_at_once
from rq_delayed.store.jobs.large_values import INLINE_BYTES


class Gathering:
    def __init__(self, redis: Redis, queue: str) -> None:
        self.redis, self.queue = redis, queue
        self.errors: dict[int, Exception] = {}  # by caller
        self._entries: list[tuple[int, Entry]] = []

    def add(self, caller: int, entry: Entry) -> bool:
        """False for a large job, which the caller stores itself, after all that came before it."""
        if size_of(entry) > INLINE_BYTES:
            self.store()
            return False
        self._entries.append((caller, entry))
        return True

    def store(self) -> None:
        entries, self._entries = self._entries, []
        for part in script_slices([entry for _, entry in entries]):
            self._store(entries[part])

    def _store(self, entries: list[tuple[int, Entry]]) -> None:
        try:
            store_at_once(self.redis, self.queue, [entry for _, entry in entries])
        except Exception as error:
            # The script refuses before its first write, and what can't be encoded is never sent.
            has_stored_none = isinstance(error, ResponseError) or not isinstance(error, RedisError)
            for each in entries:
                if has_stored_none and len(entries) > 1:
                    self._store([each])
                else:
                    self.errors[each[0]] = error


# The gathering that takes the jobs which this context makes, and the caller's number in it.
gathering: ContextVar[tuple[Gathering, int] | None] = ContextVar("gathering", default=None)


def gather(queue: Queue, job: Job, score: float | None) -> bool:
    """Leaves the job to the gathering for that queue, if there is one."""
    if not (current := gathering.get()):
        return False
    gathered, caller = current
    is_for_it = gathered.redis is queue.connection and gathered.queue == queue.name
    return is_for_it and gathered.add(caller, entry_of(job, score))
