"""Stores the notes of running attempts. One that ends by itself sends them with its outcome."""

from collections.abc import Sequence
from itertools import chain

from rq_delayed.model.notes import Notes
from rq_delayed.store.leases.lease import Lease

SAVED_PER_CALL = 100


def save_notes(lease: Lease, notes: Sequence[Notes], *, with_log: bool = False) -> None:
    entries = [(each.execution, *chain(*each.fields(with_log=with_log).items())) for each in notes]
    for first in range(0, len(entries), SAVED_PER_CALL):
        lease.session.run("notes.save", lease=lease.id, entries=entries[first : first + SAVED_PER_CALL])
