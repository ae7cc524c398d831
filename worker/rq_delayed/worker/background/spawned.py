"""What an attempt has set going beside its own code. `patches.spawning` reports each."""

import weakref
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any, ClassVar

from rq_delayed.model.attempts import Attempt
from rq_delayed.model.notes import Notes
from rq_delayed.worker.background.own_tasks import has_other_tasks
from rq_delayed.worker.background.subprocesses import Subprocesses


class Spawned:
    """Apart from the attempt, which a thread that lasts would otherwise keep in memory."""

    on_made: ClassVar[Callable[[], None] | None] = None
    is_only_job: ClassVar[bool] = False  # of its process

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        if Spawned.on_made:
            Spawned.on_made()
        self.subprocesses = Subprocesses()
        self._threads: set[weakref.ref[Thread]] = set()
        self._submitted: set[Future[Any]] = set()  # to pools, and not yet done

    def note_thread(self, thread: Thread) -> None:
        self._threads.add(weakref.ref(thread, self._threads.discard))

    def note_submitted(self, future: "Future[Any]") -> None:
        self._submitted.add(future)
        future.add_done_callback(self._submitted.discard)

    def is_at_work(self) -> bool:
        threads = (reference() for reference in self._threads.copy())
        return bool(self._submitted) or any(thread and thread.is_alive() for thread in threads)


def subprocesses_of(attempt: Attempt) -> Subprocesses | None:
    return (attempt.spawned and attempt.spawned.subprocesses) or None


def has_background_work(attempt: Attempt) -> bool:
    """Threads, work in pools, or tasks. Unlike a subprocess, these end for sure only with the process."""
    return bool(attempt.spawned and attempt.spawned.is_at_work()) or has_other_tasks(attempt)
