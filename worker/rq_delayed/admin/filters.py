"""Which jobs a person means. A filter goes by what a list shows of each job: its time, and its text."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from rq_delayed.admin.inspection import Inspector
from rq_delayed.logs.setup import escaped
from rq_delayed.model.failures import UNKNOWN
from rq_delayed.model.masking import mask_text
from rq_delayed.store.dependents.stranded import find_stranded
from rq_delayed.store.failures.index import OTHERS, StoredGroup
from rq_delayed.store.jobs.rows import StoredRow

LONGEST_TEXT = 200


@dataclass(frozen=True, kw_only=True)
class JobFilter:
    """A job must meet all that are given."""

    states: Sequence[str]
    queues: Sequence[str] = ()
    function: str | None = None  # its dotted name, or whole parts from the end of that
    error: str | None = None  # text in its error's line, in any case
    group: str | None = None  # of its error
    version: str | None = None  # of its latest attempt
    since: timedelta | None = None  # its time is at most this far from now, in the past or the future
    text: str | None = None  # in its id, its function or its error's line, in any case
    batch: str | None = None  # its id
    stranded: bool = False  # it is deferred, and no parent will release it

    def __post_init__(self) -> None:
        for name in ("function", "error", "group", "version", "text", "batch"):
            value = getattr(self, name)
            # An unset shell variable must not come to mean every job.
            if value is not None and not value.strip():
                raise ValueError(f"the {name} is empty")
            if value is not None and name != "version" and len(value) > LONGEST_TEXT:
                raise ValueError(
                    f"the {name} is longer than {LONGEST_TEXT} characters, which is all that is kept"
                )
        if self.group and not re.fullmatch("[0-9a-f]{10}", self.group):
            raise ValueError(f"{self.group!r} is no group of errors: those are 10 digits and letters")
        if not all(self.queues):
            raise ValueError("a queue's name is empty")
        if (self.error or self.group) and "failed" not in self.states:
            raise ValueError("only failed jobs have an error")
        if self.stranded and "deferred" not in self.states:
            raise ValueError("only deferred jobs can be stranded")

    @property
    def reads_jobs(self) -> bool:
        """Whether the state and the queue alone don't decide."""
        return self.reads_more_than_time or self.since is not None

    @property
    def reads_more_than_time(self) -> bool:
        return any(
            (self.function, self.error, self.group, self.version, self.text, self.batch, self.stranded)
        )

    def period(self, now: float) -> tuple[float, float]:
        reach = math.inf if self.since is None else self.since.total_seconds()
        return now - reach, now + reach

    def takes_whole(self, group: StoredGroup) -> bool:
        """Whether all its jobs of the period match, given that its id and its function do."""
        if self.version or self.text or self.batch or (group.id == OTHERS and (self.function or self.error)):
            return False
        return not self.error or (group.last_line.startswith(group.kind) and self.has_error(group.kind))

    def has_function(self, function: str | None) -> bool:
        return not self.function or escaped(f".{function or UNKNOWN}").endswith(escaped(f".{self.function}"))

    def has_error(self, line: str) -> bool:
        return not self.error or _contains(line, self.error)

    def apply(self, inspector: Inspector, state: str, rows: Sequence[StoredRow]) -> list[StoredRow]:
        earliest, latest = self.period(inspector.now)
        rows = [
            row
            for row in rows
            if (not self.function or self.has_function(row.function))
            and (not self.version or row.version == self.version)
            and (not self.batch or row.batch == self.batch)
            and (self.since is None or earliest <= row.seconds <= latest)
        ]
        if self.stranded:
            stranded = set(find_stranded(inspector.session, [row.id for row in rows]))
            rows = [row for row in rows if row.id in stranded]
        if not (self.error or self.group or self.text):
            return rows
        errors = inspector.errors_of(rows) if state == "failed" else [("", "")] * len(rows)
        return [
            row
            for row, (group, line) in zip(rows, errors, strict=True)
            if self.group in (None, group) and self.has_error(line) and self._has_text(row, line)
        ]

    def _has_text(self, row: StoredRow, line: str) -> bool:
        if not self.text:
            return True
        wanted = _as_shown(self.text)
        return any(wanted in _as_shown(each) for each in (row.id, row.function or "")) or _contains(
            line, self.text
        )


def _contains(line: str, wanted: str) -> bool:
    """Not in what is masked, which a search could spell out. Masking is slow, so it comes second."""
    return _as_shown(wanted) in _as_shown(line) and _as_shown(wanted) in _as_shown(mask_text(line))


def _as_shown(text: str) -> str:
    """A form sends back a control character as it was written out, and must still mean the same jobs."""
    return escaped(text).casefold()
