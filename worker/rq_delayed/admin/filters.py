"""Which jobs a person means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from rq_delayed.admin.inspection import Inspector
from rq_delayed.model.masking import mask_text
from rq_delayed.store.dependents.stranded import find_stranded
from rq_delayed.store.jobs.rows import StoredRow, as_time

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
    since: timedelta | None = None  # it entered its state this recently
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
        given = (self.function, self.error, self.group, self.version, self.text, self.batch, self.stranded)
        return any(given) or self.since is not None

    def has_function(self, function: str | None) -> bool:
        return not self.function or f".{function}".endswith(f".{self.function}")

    def has_error(self, line: str) -> bool:
        return not self.error or _contains(line, self.error)

    def apply(self, inspector: Inspector, state: str, rows: Sequence[StoredRow]) -> list[StoredRow]:
        earliest = None if self.since is None else inspector.now - self.since.total_seconds()
        rows = [
            row
            for row in rows
            if (not self.function or self.has_function(row.function))
            and (not self.version or row.version == self.version)
            and (not self.batch or row.batch == self.batch)
            and (earliest is None or _entered(row) >= earliest)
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
        return self.text.lower() in f"{row.id}\n{row.function or ''}".lower() or _contains(line, self.text)


def _contains(line: str, wanted: str) -> bool:
    """Not in what is masked, which a search could spell out. Masking is slow, so it comes second."""
    return wanted.lower() in line.lower() and wanted.lower() in mask_text(line).lower()


def _entered(row: StoredRow) -> float:
    time = as_time(row.entered_at) or as_time(row.created_at)
    return time.timestamp() if time else 0
