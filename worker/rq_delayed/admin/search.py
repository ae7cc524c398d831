"""Finds the jobs that meet a filter. Every list, count and change by filter comes from here."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from rq_delayed.admin.batches import require_batch
from rq_delayed.admin.candidates import Candidates, IndexedFailures, QueueByQueue, ReadWhole, Registries
from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector, JobRow
from rq_delayed.admin.listings import ENDED
from rq_delayed.store.batches.batches import queues_of
from rq_delayed.store.failures.index import OTHERS, StoredGroup
from rq_delayed.store.jobs.places import count_by_state
from rq_delayed.store.jobs.rows import Entry, StoredRow

MOST_READ_WHOLE = 500  # jobs in one state
CANDIDATES_PER_STEP = 200


@dataclass(frozen=True)
class Page:
    rows: list[JobRow]
    searched: int  # how far it has got among the candidates, and so where the next page starts
    candidates: int
    all_match: bool  # so the candidates are the jobs that meet the filter
    total: int | None  # of the jobs that meet it, if that is known

    @property
    def is_last(self) -> bool:
        return self.searched >= self.candidates


class Search:
    def __init__(
        self,
        inspector: Inspector,
        wanted: JobFilter,
        *,
        is_for_a_change: bool = False,
        is_by_group: bool = False,
    ) -> None:
        self._inspector, self._filter = inspector, wanted
        self._is_for_a_change, self._is_by_group = is_for_a_change, is_by_group or bool(wanted.group)
        queues = list(dict.fromkeys(wanted.queues)) or inspector.queues
        if wanted.batch:  # a misspelt id would look like a batch with no jobs
            of_batch = queues_of(inspector.session, require_batch(inspector, wanted.batch).id)
            queues = [queue for queue in of_batch if queue in (wanted.queues or of_batch)]
        states = (
            ["failed"] if wanted.error or wanted.group else ["deferred"] if wanted.stranded else wanted.states
        )
        self._queues, self.counts = queues, count_by_state(inspector.session, queues, states)
        """Of all jobs, by state and queue."""
        self.parts = [part for state in states for part in self._candidates_in(state) if part.size]
        self.candidates = sum(part.size for part in self.parts)
        self.all_match = all(part.all_match for part in self.parts)

    def page(self, start: int, size: int, *, seconds: float, newest_first: bool = False) -> Page:
        """Up to `size` jobs, from the candidate numbered `start` on. It may stop early, after `seconds`.

        The first page uses the rest of that time to count.
        """
        deadline, at, found = time.monotonic() + seconds, start, 0
        rows: list[JobRow] = []
        next_page: int | None = None
        step = min(size, CANDIDATES_PER_STEP) if self.all_match else CANDIDATES_PER_STEP
        for state, position, entries, matches in self.scan(start, step, newest_first=newest_first):
            room = size - len(rows)
            rows += self._inspector.show(state, matches[:room])
            if len(matches) > room and next_page is None:
                next_page = position + entries.index(matches[room].entry)
            at, found = position + len(entries), found + len(matches)
            is_late = not self.all_match and time.monotonic() > deadline
            if at < self.candidates and (is_late or (len(rows) == size and (start or self.all_match))):
                total = None
                break
        else:
            at, total = self.candidates, None if start else found
        total = self.candidates if self.all_match else total
        return Page(rows, next_page or at, self.candidates, self.all_match, total)

    def scan(
        self, start: int = 0, step: int = CANDIDATES_PER_STEP, *, newest_first: bool = False
    ) -> Iterator[tuple[str, int, list[Entry], list[StoredRow]]]:
        """Step by step, in order: the state, the position, the candidates from there, and the matches."""
        passed = 0
        for part in self.parts:
            if (at := max(start, passed)) < passed + part.size:
                entries = part.entries(at - passed, latest_first=newest_first and part.state in ENDED)
                while some := list(islice(entries, step)):
                    yield part.state, at, some, part.matches(some)
                    at += len(some)
            passed += part.size

    def everything(self) -> Iterator[tuple[str, str, int, list[StoredRow]]]:
        """Step by step: the state, the queue, how many candidates it has looked at, and those that match."""
        for part in self.parts:
            for listing in part.listings():
                for ids in listing.walk():
                    matches = part.matches([Entry(listing.queue, each) for each in ids])
                    yield part.state, listing.queue, len(ids), matches

    def _candidates_in(self, state: str) -> Sequence[Candidates]:
        inspector, wanted = self._inspector, self._filter
        counts = {queue: self.counts[state].get(queue, 0) for queue in self._queues}
        if self._is_for_a_change and state == "waiting":  # many jobs in RQ's rate limits are only estimated
            counts = {queue: n or inspector.listing(state, queue).count() for queue, n in counts.items()}
        counts = {queue: count for queue, count in counts.items() if count}
        if state == "failed" and sum(counts.values()) > MOST_READ_WHOLE:
            return self._many_failed(counts)
        kind = QueueByQueue if state in ("waiting", "running") else Registries
        found = kind(inspector, wanted, state, counts)
        is_read_whole = found.size <= MOST_READ_WHOLE and not self._is_for_a_change
        return [ReadWhole(inspector, wanted, found) if is_read_whole else found]

    def _many_failed(self, counts: Mapping[str, int]) -> Sequence[Candidates]:
        """The index saves reading each job, but lags behind stock workers and RQ's own tools."""
        inspector, wanted = self._inspector, self._filter
        registries = [Registries(inspector, wanted, "failed", counts)]
        if self._is_for_a_change and not wanted.reads_jobs:  # so that a requeue keeps their order
            return registries
        indexes = inspector.indexes(list(counts))
        if not self._is_by_group and any(index.lacks or index.stale for index in indexes.values()):
            return registries
        by_match: dict[bool, list[tuple[str, StoredGroup]]] = {True: [], False: []}
        for queue, index in indexes.items():
            for group in sorted(index.groups, key=lambda each: each.id):
                is_mixed = group.id == OTHERS
                if wanted.group in (None, group.id) and (is_mixed or wanted.has_function(group.function)):
                    by_match[wanted.takes_whole(group)].append((queue, group))
        # Those that are sure to match go first: a rare class of error is then found at once.
        return [IndexedFailures(inspector, wanted, each, all_match=sure) for sure, each in by_match.items()]
