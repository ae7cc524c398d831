"""Failed jobs, grouped by their function, the kind of their error and where that was raised."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from rq_delayed.admin.filters import JobFilter
from rq_delayed.admin.inspection import Inspector, moment
from rq_delayed.logs.setup import counted
from rq_delayed.model.masking import mask_text
from rq_delayed.store.failures import index as failure_index
from rq_delayed.store.failures.index import QueueIndex, StoredGroup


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


@dataclass(frozen=True)
class ErrorGroups:
    groups: list[ErrorGroup]  # the largest first
    lacks: int  # failed jobs that are in no group yet
    stale: int  # jobs that are counted, though they are failed no more
    untended: list[str]  # the queues of either that no timer serves

    @property
    def doubts(self) -> list[str]:
        found = [f"The groups lack {counted(self.lacks, 'failed job')}."] if self.lacks else []
        if self.stale:
            found.append(f"The counts include {counted(self.stale, 'job')} that left by other means.")
        if self.untended:
            found.append(f"A timer mends that, and none serves {', '.join(map(repr, self.untended[:5]))}.")
        elif found:
            found.append("A timer mends that as it runs.")
        if replaced := sum(group.replaced for group in self.groups):
            found.append(
                f"The counts include {counted(replaced, 'run')} whose job had booked its own id again. "
                "There is nothing to requeue for such a run, and it is counted until a day after the last."
            )
        return found


def read_error_groups(inspector: Inspector, wanted: JobFilter) -> ErrorGroups:
    """The filter picks whole groups: `error` and `since` go by each one's latest job."""
    parts: dict[str, list[tuple[str, StoredGroup]]] = {}
    replaced: Counter[str] = Counter()
    indexes: dict[str, QueueIndex] = {}
    for queue in failure_index.survey(inspector.session, wanted.queues or inspector.queues):
        indexes[queue] = failure_index.read_index(inspector.redis, queue)
        for group in (*indexes[queue].groups, *indexes[queue].replaced):
            parts.setdefault(group.id, []).append((queue, group))
        for group in indexes[queue].replaced:
            replaced[group.id] += group.size
    groups = [
        group
        for group in (_merged(each, replaced[group_id]) for group_id, each in parts.items())
        if wanted.group in (None, group.id)
        and wanted.has_function(group.function)
        and wanted.has_error(group.last_error)
        and (wanted.since is None or group.last_seen >= moment(inspector.now) - wanted.since)
    ]
    return ErrorGroups(
        sorted(groups, key=lambda group: (-group.count, group.id)),
        lacks=sum(index.lacks for index in indexes.values()),
        stale=sum(index.stale for index in indexes.values()),
        untended=[
            queue
            for queue, index in indexes.items()
            if index.lacks + index.stale and not inspector.has_scheduler(queue)
        ],
    )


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
