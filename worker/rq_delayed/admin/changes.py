"""Changes jobs in two steps: select them, and then act on those that are still as they were."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.listings import STATES
from rq_delayed.admin.search import Search
from rq_delayed.errors import SetupError
from rq_delayed.model import keys, words
from rq_delayed.store.dependents.stranded import dependents_of
from rq_delayed.store.jobs import changes
from rq_delayed.store.jobs.changes import JOBS_PER_CHUNK, Chunk
from rq_delayed.store.session import Session

_UNSTARTED = ("scheduled", "waiting", "deferred")


@dataclass(frozen=True)
class _Action:
    verb: str
    done: str
    states: Sequence[str]  # of the jobs that it takes
    change: Callable[[Session, Chunk], int]

    def check(self, states: Iterable[str]) -> None:
        for state in states:
            if state not in self.states:
                raise SetupError(f"a {state} job can't be {self.done}")


class Action(_Action, Enum):
    REQUEUE = "requeue", "requeued", ("failed",), changes.requeue
    RUN = "run", "started early", ("scheduled",), changes.run_now
    STOP = "stop", "asked to stop", ("running",), changes.stop
    CANCEL = "cancel", "canceled", (*_UNSTARTED, "running"), changes.cancel
    DELETE = "delete", "deleted", tuple(state for state in STATES if state != "running"), changes.delete


@dataclass
class Selection:
    """Holds about 50 bytes for each job."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by state and queue
    _chunks: list[tuple[str, str, str]] = field(default_factory=list)

    @property
    def size(self) -> int:
        return self.counts.total()

    def add(self, state: str, queue: str, ids: Sequence[str], marks: Sequence[str] = ()) -> None:
        for first in range(0, len(ids), JOBS_PER_CHUNK):
            part = slice(first, first + JOBS_PER_CHUNK)
            self._chunks.append((state, queue, json.dumps([ids[part], marks[part]], separators=(",", ":"))))
            self.counts[state, queue] += len(ids[part])

    def gather(self, search: Search) -> Iterator[int]:
        """Adds all that the search finds. Yields how many candidates each step has looked at."""
        for state, queue, looked_at, rows in search.everything():
            self.add(state, queue, [row.id for row in rows], [row.mark for row in rows])
            yield looked_at

    def stranded_by(self, session: Session, action: Action) -> list[str]:
        """The other jobs that wait for any of these, if the action takes these away."""
        if action not in (Action.CANCEL, Action.DELETE):
            return []
        found: dict[str, None] = {}
        selected: set[str] = set()
        for state, _, stored in self._chunks:
            ids = json.loads(stored)[0]
            if state == "deferred":
                selected.update(ids)
            if state != "finished":
                found |= dict.fromkeys(dependents_of(session, ids))
        return [each for each in found if each not in selected]

    def change(self, session: Session, action: Action) -> Iterator[tuple[int, int]]:
        """Yields how many jobs each step has dealt with, and how many of them it has changed.

        Each step is whole in itself, so the caller may stop after any.
        """
        action.check(state for state, _ in self.counts)
        for state, queue, stored in self._chunks:
            ids, marks = json.loads(stored)
            yield len(ids), action.change(session, Chunk(state, queue, ids, marks or None))


def select_by_ids(inspector: Inspector, action: Action, ids: Sequence[str]) -> Selection:
    """Raises `SetupError` unless the action takes every one."""
    places: dict[tuple[str, str], list[str]] = {}
    for job_id in dict.fromkeys(ids):
        if not (found := inspector.locate(job_id)):
            hint = f": for a batch, write --batch {job_id}" if keys.BATCH_ID.fullmatch(job_id) else ""
            raise SetupError(f"there is no job {job_id!r}{hint}")
        queue, state, status = found
        if state not in action.states:
            refusal = "has not failed" if action is Action.REQUEUE else f"can't be {action.done}"
            raise SetupError(f"job {job_id!r} {refusal}: it is {words.state(status)}")
        places.setdefault((state, queue), []).append(job_id)
    selection = Selection()
    for (state, queue), found_ids in places.items():
        selection.add(state, queue, found_ids)
    return selection
