"""The jobs among which a search looks: those of one state, in the order in which they are listed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector
from rq_delayed.admin.listings import EXPIRING, IDS_PER_READ, Listing, key_of
from rq_delayed.model import keys
from rq_delayed.model.text import text
from rq_delayed.store.failures.index import StoredGroup, read_lines
from rq_delayed.store.jobs.merging import Merged, Span
from rq_delayed.store.jobs.rows import TIME_IS_SCORE, Entry, StoredRow


class Candidates(ABC):
    size: int
    all_match: bool

    def __init__(self, inspector: Inspector, wanted: JobFilter, state: str) -> None:
        self._inspector, self._filter, self.state = inspector, wanted, state

    @abstractmethod
    def entries(self, start: int, *, latest_first: bool) -> Iterator[Entry]:
        """For a list. If jobs come or go meanwhile, it may repeat or miss some."""

    @abstractmethod
    def listings(self) -> Iterator[Listing]:
        """For a change: the same jobs, in any order, with none repeated or missed."""

    def matches(self, entries: Sequence[Entry]) -> list[StoredRow]:
        """Whatever lists a job, it is the job itself that meets the filter or not."""
        return self._filter.apply(self._inspector, self.state, self._inspector.read(self.state, entries))


class QueueByQueue(Candidates):
    """Waiting and running jobs, which Redis doesn't keep by time."""

    def __init__(
        self, inspector: Inspector, wanted: JobFilter, state: str, counts: Mapping[str, int]
    ) -> None:
        super().__init__(inspector, wanted, state)
        self._counts, self.size, self.all_match = counts, sum(counts.values()), not wanted.reads_jobs

    def entries(self, start: int, *, latest_first: bool) -> Iterator[Entry]:
        for listing, count in zip(self.listings(), self._counts.values(), strict=True):
            for first in range(max(0, start), count, IDS_PER_READ):
                ids = listing.ids(first, min(count, first + IDS_PER_READ))
                yield from (Entry(listing.queue, each) for each in ids)
            start -= count

    def listings(self) -> Iterator[Listing]:
        return (self._inspector.listing(self.state, queue) for queue in self._counts)


class Registries(Candidates):
    def __init__(
        self, inspector: Inspector, wanted: JobFilter, state: str, counts: Mapping[str, int]
    ) -> None:
        super().__init__(inspector, wanted, state)
        is_by_score = state in TIME_IS_SCORE
        self._queues = list(counts)
        self._scores = wanted.period(inspector.now) if is_by_score else (-math.inf, math.inf)
        self.all_match = not (wanted.reads_more_than_time if is_by_score else wanted.reads_jobs)
        self.size = sum(self._merged.sizes if is_by_score and wanted.since is not None else counts.values())

    def entries(self, start: int, *, latest_first: bool) -> Iterator[Entry]:
        return self._merged.entries(start, latest_first=latest_first)

    def listings(self) -> Iterator[Listing]:
        return (self._inspector.listing(self.state, queue, scores=self._scores) for queue in self._queues)

    @cached_property
    def _merged(self) -> Merged:
        expires = self.state in EXPIRING
        # A negative score never expires.
        unexpired = [(-math.inf, -1.0), (math.nextafter(self._inspector.now, math.inf), math.inf)]
        spans = [
            Span(queue, text(key_of(self.state, queue)), low, high, holds_expiries=expires)
            for queue in self._queues
            for low, high in (unexpired if expires else [self._scores])
        ]
        return Merged(self._inspector.redis, spans)


class IndexedFailures(Candidates):
    """Some groups of the index, which has each failure's time."""

    def __init__(
        self,
        inspector: Inspector,
        wanted: JobFilter,
        groups: Sequence[tuple[str, StoredGroup]],
        *,
        all_match: bool,
    ) -> None:
        super().__init__(inspector, wanted, "failed")
        self.groups, self.all_match, self._scores = groups, all_match, wanted.period(inspector.now)
        self.sizes = [group.size for _, group in groups] if wanted.since is None else self._merged.sizes
        self.size = sum(self.sizes)

    def entries(self, start: int, *, latest_first: bool) -> Iterator[Entry]:
        return self._merged.entries(start, latest_first=latest_first)

    def listings(self) -> Iterator[Listing]:
        return (
            self._inspector.listing("failed", queue, each.id, self._scores) for queue, each in self.groups
        )

    def matches(self, entries: Sequence[Entry]) -> list[StoredRow]:
        if self._filter.error and not self.all_match:
            # One command rules most out, where reading each job takes several.
            lines = read_lines(self._inspector.redis, entries)
            entries = [each for each in entries if self._filter.has_error(lines[each])]
        # RQ's own tools may have requeued or deleted some.
        now = self._inspector.now
        return [row for row in super().matches(entries) if row.score and not 0 <= float(row.score) <= now]

    @cached_property
    def _merged(self) -> Merged:
        spans = [
            Span(queue, keys.failure_group(queue, each.id), *self._scores) for queue, each in self.groups
        ]
        return Merged(self._inspector.redis, spans)


class ReadWhole(Candidates):
    """So few that all are read, which gives their exact count and order whoever stored them."""

    all_match = True

    def __init__(self, inspector: Inspector, wanted: JobFilter, few: Candidates) -> None:
        super().__init__(inspector, wanted, few.state)
        self._few = few
        self.size = few.size if few.all_match else len(self._rows)

    def entries(self, start: int, *, latest_first: bool) -> Iterator[Entry]:
        return iter(list(self._rows)[:: -1 if latest_first else 1][start:])

    def listings(self) -> Iterator[Listing]:
        return self._few.listings()

    def matches(self, entries: Sequence[Entry]) -> list[StoredRow]:
        return [self._rows[each] for each in entries if each in self._rows]

    @cached_property
    def _rows(self) -> dict[Entry, StoredRow]:
        rows = self._few.matches(list(self._few.entries(0, latest_first=False)))
        if self.state != "waiting":  # those are listed as they will start
            rows.sort(key=lambda row: row.seconds)
        return {row.entry: row for row in rows}
