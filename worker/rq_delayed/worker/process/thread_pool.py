"""Threads for jobs. `ThreadPoolExecutor`'s futures would be a tenth of what a short job costs."""

import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from rq_delayed.threads import start_vital_thread


class ThreadPool:
    """Grows until no work waits. The claim loop bounds the work."""

    def __init__(self) -> None:
        self._work: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._lock = threading.Lock()
        self._idle = 0  # threads, less the work that waits for one

    def submit(self, works: Sequence[Callable[[], None]]) -> None:
        with self._lock:
            lacking = max(0, len(works) - self._idle)
            self._idle += lacking - len(works)
        for work in works:
            self._work.put(work)
        for _ in range(lacking):
            start_vital_thread("job", self._serve)

    def _serve(self) -> None:
        while True:
            self._work.get()()
            with self._lock:
                self._idle += 1
