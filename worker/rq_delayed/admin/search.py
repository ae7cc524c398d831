"""Finds the jobs that meet a filter: one page of them, or all."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rq_delayed.admin.batches import require_batch
from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector, JobRow
from rq_delayed.admin.listings import ENDED, Listing
from rq_delayed.model import keys
from rq_delayed.model.text import raw
from rq_delayed.store.batches.batches import queues_of
from rq_delayed.store.failures.index import read_index, split_entry
from rq_delayed.store.jobs.rows import ROWS_PER_CALL, StoredRow

# The index may lack failures of other workers. So many are quickly read without it.
MOST_WALKED_FOR_A_CHANGE = 20_000


@dataclass(frozen=True)
class _Source:
    listing: Listing
    size: int
    all_match: bool
    is_indexed: bool = False


@dataclass(frozen=True)
class Page:
    rows: list[JobRow]
    searched: int  # how far it has got among the candidates, and so where the next page starts
    candidates: int
    all_match: bool  # so the candidates are the jobs that meet the filter

    @property
    def is_last(self) -> bool:
        return self.searched >= self.candidates


class Search:
    def __init__(self, inspector: Inspector, wanted: JobFilter, *, is_for_a_change: bool = False) -> None:
        self._inspector, self._filter = inspector, wanted
        self._most_walked = MOST_WALKED_FOR_A_CHANGE if is_for_a_change else 0
        queues = wanted.queues or inspector.queues
        if wanted.batch:  # a misspelt id would look like a batch with no jobs
            of_batch = queues_of(inspector.session, require_batch(inspector, wanted.batch).id)
            queues = [queue for queue in of_batch if queue in (wanted.queues or of_batch)]
        counts = inspector.counts(queues)
        states = (
            ["failed"] if wanted.error or wanted.group else ["deferred"] if wanted.stranded else wanted.states
        )
        if (
            is_for_a_change and "waiting" in states
        ):  # the count of many jobs in RQ's rate limits is an estimate
            for queue in queues:
                counts[queue]["waiting"] = (
                    counts[queue]["waiting"] or inspector.listing("waiting", queue).count()
                )
        self._sources = [
            source
            for state in states
            for queue in queues
            if counts[queue][state]
            for source in self._sources_in(state, queue, counts[queue][state])
        ]
        self.candidates = sum(source.size for source in self._sources)
        self.all_match = all(source.all_match for source in self._sources)

    def page(self, start: int, size: int, *, seconds: float, newest_first: bool = False) -> Page:
        """Up to `size` jobs, from the candidate numbered `start` on. It may stop early, after `seconds`."""
        deadline, passed, at = time.monotonic() + seconds, 0, start
        rows: list[JobRow] = []
        for source in self._sources:
            listing, is_reversed = source.listing, newest_first and source.listing.state in ENDED
            while at < passed + source.size and len(rows) < size:
                if at > start and not self.all_match and time.monotonic() > deadline:
                    return Page(rows, at, self.candidates, self.all_match)
                first, room = at - passed, size - len(rows)
                stop = min(source.size, first + (room if source.all_match else 2 * ROWS_PER_CALL))
                if is_reversed:
                    ids = listing.ids(source.size - stop, source.size - first)[::-1]
                else:
                    ids = listing.ids(first, stop)
                found = self._matches(source, ids)
                rows += self._inspector.show(listing.state, listing.queue, found[:room])
                at += ids.index(found[room].id) or 1 if len(found) > room else stop - first
            passed += source.size
        return Page(rows, min(at, self.candidates), self.candidates, self.all_match)

    def everything(self) -> Iterator[tuple[Listing, int, list[StoredRow]]]:
        """Step by step: where it has looked, at how many candidates, and those that match."""
        for source in self._sources:
            for ids in source.listing.walk():
                yield source.listing, len(ids), self._matches(source, ids)

    def _sources_in(self, state: str, queue: str, count: int) -> list[_Source]:
        wanted, inspector = self._filter, self._inspector
        if state == "failed" and (wanted.group or wanted.function or wanted.error):
            index = read_index(inspector.redis, queue)
            if wanted.group or (count > self._most_walked and not (index.lacks or index.has_overflowed)):
                narrows = wanted.version or wanted.text or wanted.batch or wanted.since is not None
                return [
                    _Source(
                        inspector.listing(state, queue, group.id),
                        group.size,
                        all_match=not narrows and wanted.has_error(group.kind),
                        is_indexed=True,
                    )
                    # Those whose kind is the text go first: in the others it is only likely to be absent.
                    for group in sorted(
                        index.groups, key=lambda each: (not wanted.has_error(each.kind), each.id)
                    )
                    if wanted.group in (None, group.id) and wanted.has_function(group.function)
                ]
        return [_Source(inspector.listing(state, queue), count, all_match=not wanted.reads_jobs)]

    def _matches(self, source: _Source, ids: Sequence[str]) -> list[StoredRow]:
        state, queue = source.listing.state, source.listing.queue
        if ids and source.is_indexed and self._filter.error and not source.all_match:
            # One command rules most out, where reading each job takes several.
            entries = self._inspector.redis.hmget(raw(keys.failures(queue)), list(map(raw, ids)))
            lines = (split_entry(entry or b"")[2] for entry in entries)
            ids = [each for each, line in zip(ids, lines, strict=True) if self._filter.has_error(line)]
        rows = self._inspector.read(state, queue, ids)
        if source.is_indexed:  # RQ's own tools may have requeued or deleted some
            rows = [row for row in rows if row.score and not 0 <= float(row.score) <= self._inspector.now]
        return self._filter.apply(self._inspector, state, rows)
