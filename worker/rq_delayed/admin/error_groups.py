"""Failed jobs, grouped by their function, the kind of their error and where that was raised."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

from rq_delayed.admin.candidates import IndexedFailures
from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector, moment
from rq_delayed.admin.search import MOST_READ_WHOLE, Search
from rq_delayed.model.failures import STOPPED
from rq_delayed.model.masking import mask_text
from rq_delayed.model.words import counted
from rq_delayed.store.failures.index import StoredGroup, read_failures, split_entry, survey
from rq_delayed.store.jobs.rows import StoredRow

NAMING_SECONDS = 2  # Few failed jobs are read queue by queue, and any queue may have the group.


@dataclass(frozen=True)
class ErrorGroup:
    id: str
    function: str
    kind: str
    raised_in: str
    count: int
    replaced: int  # of those, the runs of the last day whose job had booked another under its own id
    queues: list[str]
    first_seen: datetime
    first_version: str | None
    last_seen: datetime
    last_job: str
    last_error: str

    @property
    def state(self) -> str:
        return STOPPED if self.kind == STOPPED else "failed"


@dataclass(frozen=True)
class ErrorGroups:
    groups: list[ErrorGroup]  # the largest first
    lacks: int  # failed jobs that are in no group yet
    stale: int  # jobs that are counted, though they are failed no more
    untended: list[str]  # the queues of either that no timer serves
    unsearched: int = 0  # failed jobs that there was no time to compare with the filter

    @property
    def summary(self) -> str:
        counts: Counter[str] = Counter()
        for group in self.groups:
            counts[group.state] += group.count
        jobs = " and ".join(counted(count, f"{state} job") for state, count in sorted(counts.items()))
        groups = counted(len(self.groups), "group")
        return f"{'At least ' * bool(self.unsearched)}{jobs or '0 failed jobs'} in {groups}"

    @property
    def doubts(self) -> list[str]:
        found = [f"The groups lack {counted(self.lacks, 'failed job')}."] if self.lacks else []
        if self.stale:
            stale = counted(self.stale, "job")
            found.append(f"The counts include {stale} that left by other means, such as RQ's own tools.")
        if self.untended:
            queues = ", ".join(map(repr, self.untended[:5]))
            found.append(f"Only a timer corrects the counts, and none serves {queues}.")
        elif found:
            found.append("A timer will correct the counts.")
        if self.unsearched:
            found.append(
                f"The search stopped with {counted(self.unsearched, 'job')} to go, so more may match. "
                "`rq-delayed errors` searches them all."
            )
        if replaced := sum(group.replaced for group in self.groups):
            found.append(
                f"The counts include {counted(replaced, 'run')} whose job had enqueued its own id again. "
                "There is nothing to requeue for such a run, and it is counted until a day after the last."
            )
        return found


def read_error_groups(
    inspector: Inspector,
    wanted: JobFilter,
    *,
    seconds: float = math.inf,
    watch: Callable[[int, Iterator[int]], Iterable[int]] = lambda _, steps: steps,
) -> ErrorGroups:
    """Counts the jobs that meet the filter. `watch` is given how many it must read, and its steps."""
    indexes = inspector.indexes(list(survey(inspector.session, wanted.queues or inspector.queues)))
    if not indexes:
        return ErrorGroups([], lacks=0, stale=0, untended=[])
    search = Search(inspector, replace(wanted, states=["failed"], queues=list(indexes)), is_by_group=True)
    tally, deadline = _Tally(inspector), time.monotonic() + seconds
    unsearched = sum(part.size for part in search.parts if not _is_counted(part))
    for looked_at in watch(unsearched, tally.add_all(search)):
        unsearched -= looked_at
        if time.monotonic() > deadline:
            break
    else:
        unsearched = 0
    parts, replaced = tally.by_group(), Counter[str]()
    for queue, index in indexes.items():
        for group in index.replaced:
            if _has_latest(wanted, group, inspector.now):
                parts.setdefault(group.id, []).append((queue, group))
                replaced[group.id] += group.size
    groups = [_merged(each, replaced[group_id]) for group_id, each in parts.items()]
    # Where each job was read, it doesn't matter what the index lacks.
    is_indexed = sum(search.counts["failed"].values()) > MOST_READ_WHOLE
    behind = {queue: index for queue, index in indexes.items() if is_indexed and index.lacks + index.stale}
    return ErrorGroups(
        sorted(groups, key=lambda group: (-group.count, group.id)),
        lacks=sum(index.lacks for index in behind.values()),
        stale=sum(index.stale for index in behind.values()),
        untended=[queue for queue in behind if not inspector.has_scheduler(queue)],
        unsearched=max(0, unsearched),
    )


def name_group(inspector: Inspector, wanted: JobFilter) -> str:
    """The filter's group of errors, as its page is headed."""
    if not wanted.group:
        return ""
    whole = JobFilter(states=["failed"], group=wanted.group)
    groups = read_error_groups(inspector, whole, seconds=NAMING_SECONDS).groups
    return f"of {groups[0].kind} in {groups[0].function}" if groups else "of errors that have gone"


def _is_counted(part: object) -> bool:
    return isinstance(part, IndexedFailures) and part.all_match


def _is_indexed(row: StoredRow) -> bool:
    return split_entry(row.index_entry)[1] == row.ended_at


def _has_latest(wanted: JobFilter, runs: StoredGroup, now: float) -> bool:
    """Of the runs that were replaced, only the latest of each group is known."""
    return (
        wanted.group in (None, runs.id)
        and wanted.has_function(runs.function)
        and wanted.has_error(runs.last_line)
        and runs.last >= wanted.period(now)[0]
    )


@dataclass
class _Matches:
    """Of one group on one queue."""

    last: StoredRow
    last_line: str
    first: StoredRow
    count: int = 0


class _Tally:
    def __init__(self, inspector: Inspector) -> None:
        self._inspector = inspector
        self._whole: list[tuple[str, StoredGroup]] = []
        self._read: dict[tuple[str, str], _Matches] = {}

    def add_all(self, search: Search) -> Iterator[int]:
        """Yields how many jobs each step has looked at."""
        for part in search.parts:
            if isinstance(part, IndexedFailures) and part.all_match:
                sized = zip(part.groups, part.sizes, strict=True)
                self._whole += [
                    (queue, group if size == group.size else replace(group, size=size))
                    for (queue, group), size in sized
                    if size
                ]
                continue
            entries = part.entries(0, latest_first=True)
            while some := list(islice(entries, MOST_READ_WHOLE)):
                rows = part.matches(some)
                for row, (group, line) in zip(rows, self._inspector.errors_of(rows), strict=True):
                    matches = self._read.setdefault((row.queue, group), _Matches(row, line, row))
                    matches.first, matches.count = row, matches.count + 1
                yield len(some)

    def by_group(self) -> dict[str, list[tuple[str, StoredGroup]]]:
        indexes = self._inspector.indexes(list({queue for queue, _ in self._read}))
        known = {(queue, group.id): group for queue, index in indexes.items() for group in index.groups}
        firsts = {place: matches.first for place, matches in self._read.items() if place not in known}
        failures = read_failures(self._inspector.redis, list(firsts.values()))
        for (place, row), failure in zip(firsts.items(), failures, strict=True):
            about = failure.function, failure.kind, failure.place
            known[place] = StoredGroup(place[1], *about, row.version, row.seconds, 0, 0, "", "")
        found = list(self._whole)
        for place, each in self._read.items():
            group = replace(known[place], size=each.count, last_line=each.last_line)
            # The index's times stand where it has the job, so that they don't shift as a group grows.
            if group.last_job != each.last.id or not _is_indexed(each.last):
                group.last, group.last_job = each.last.seconds, each.last.id
            if not _is_indexed(each.first):
                group.first = min(group.first, each.first.seconds)
            found.append((place[0], group))
        parts: dict[str, list[tuple[str, StoredGroup]]] = {}
        for queue, group in found:
            parts.setdefault(group.id, []).append((queue, group))
        return parts


def _merged(parts: Sequence[tuple[str, StoredGroup]], replaced: int) -> ErrorGroup:
    groups = [group for _, group in parts]
    first, last = min(groups, key=lambda each: each.first), max(groups, key=lambda each: each.last)
    return ErrorGroup(
        id=first.id,
        function=first.function,
        kind=mask_text(first.kind),
        raised_in=mask_text(first.place),
        count=sum(group.size for group in groups),
        replaced=replaced,
        queues=list(dict.fromkeys(queue for queue, _ in parts)),
        first_seen=moment(first.first),
        first_version=first.first_version or None,
        last_seen=moment(last.last),
        last_job=last.last_job,
        last_error=mask_text(last.last_line),
    )
