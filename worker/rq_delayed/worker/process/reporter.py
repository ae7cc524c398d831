"""Writes running jobs' progress to Redis, on a thread that only the first report starts."""

from time import sleep  # now, before gevent can replace it

from redis import RedisError

from rq_delayed.model.notes import Notes
from rq_delayed.store.leases.lease import Lease
from rq_delayed.store.notes.saving import save_notes
from rq_delayed.system.threads import try_vital_thread
from rq_delayed.worker.patches.spawning import own_notes

SAVE_SECONDS = 0.25


class Reporter:
    """A `reports.Backend`."""

    own_notes = staticmethod(own_notes)

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._unsaved: dict[Notes, None] = {}
        self._has_thread = False

    def save_soon(self, notes: Notes) -> None:
        self._unsaved[notes] = None
        notes.is_unsaved = True
        if not self._has_thread:
            self._has_thread = True  # first, so that no other job starts one
            self._has_thread = try_vital_thread("progress", self._run, real=True)

    def _run(self) -> None:
        while True:
            sleep(SAVE_SECONDS)
            taken = [self._unsaved.popitem()[0] for _ in range(len(self._unsaved))]
            unsaved = [notes for notes in taken if notes.is_unsaved]  # an outcome brings its own
            for notes in unsaved:
                notes.is_unsaved = False
            try:
                save_notes(self._lease, unsaved)
            except RedisError as error:
                self._lease.session.note(error)
                for notes in unsaved:
                    self.save_soon(notes)
