"""Threads for jobs. `ThreadPoolExecutor`'s futures would be a tenth of what a short job costs."""

import queue  # gevent replaces what is in it
import threading
from collections.abc import Callable, Sequence

from rq_delayed.system.threads import try_vital_thread


class ThreadPool:
    """Grows until no work waits, as far as the system allows. The claim loop bounds the work."""

    def __init__(self) -> None:
        self._work: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._idle = 0  # threads, less the work that waits for one
        self._has_met_limit = False

    def room(self, wanted: int) -> int:
        """How many jobs to claim. Once a thread has been refused, threads come first, one at a time."""
        if self._has_met_limit:
            self.grow(min(wanted, 1))
            return max(0, min(wanted, self._idle))
        return wanted

    def grow(self, wanted: int) -> int:
        """Tries to have this many threads idle, and returns how many of them there are."""
        with self._lock:
            while self._idle < wanted:
                if not try_vital_thread("job", self._serve):
                    self._has_met_limit = True
                    return max(0, self._idle)
                self._idle += 1
            return wanted

    def submit(self, works: Sequence[Callable[[], None]]) -> None:
        """Work for which no thread is to be had waits for the next that is free."""
        with self._lock:
            self._idle -= len(works)
        for work in works:
            self._work.put(work)
        self.grow(0)

    def _serve(self) -> None:
        while True:
            self._work.get()()
            with self._lock:
                self._idle += 1
