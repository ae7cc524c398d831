"""Changes of jobs that outlast a request. Each works on a thread, and lives in this process alone."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from enum import StrEnum

from redis import RedisError

from rq_delayed.admin.change_log import ChangeLog, Report
from rq_delayed.admin.changes import Action, Selection
from rq_delayed.admin.job_changes import JobsChange, describe_stranded, still_stranded
from rq_delayed.admin.search import Search
from rq_delayed.errors import SetupError
from rq_delayed.logs.setup import escaped
from rq_delayed.model.words import counted
from rq_delayed.store.errors import describe
from rq_delayed.store.session import Session

log = logging.getLogger("rq_delayed.console")

MOST_KEPT = 50
MOST_AT_WORK = 4
MOST_UNCONFIRMED = 4  # each holds its jobs' ids
QUICK_SECONDS = 0.1  # a request waits this long, so that a small change needs no progress bar


class Stage(StrEnum):
    SEARCHING = "searching"
    UNCONFIRMED = "unconfirmed"
    CHANGING = "changing"
    DONE = "done"
    STOPPED = "stopped"


class BulkChange:
    def __init__(self, action: Action, *, subject: str, back: str) -> None:
        self.id, self.action, self.subject, self.back = secrets.token_hex(8), action, subject, back
        self.back_afterwards = back  # where that page is of a job that the change deletes
        self.recorded_as = subject
        self.stage, self.selection = Stage.UNCONFIRMED, Selection()
        self.candidates = self.searched = 0
        self.stranding = (
            ""  # tells of the dependents that the change would strand, and later of those that it has
        )
        self.error: str | None = None
        self._work_done: JobsChange | None = None
        self._client = ""
        self._lock, self._must_stop = threading.Lock(), False

    @property
    def is_at_work(self) -> bool:
        return self.stage in (Stage.SEARCHING, Stage.CHANGING)

    @property
    def dealt_with(self) -> int:
        return self._work_done.dealt_with if self._work_done else 0

    @property
    def result(self) -> str:
        return self._work_done.result if self._work_done else "Nothing changed"

    @property
    def report(self) -> Report:
        return Report(
            self.result, caveat=(self._work_done.caveat or self.stranding) if self._work_done else ""
        )

    def search(self, session: Session, search: Search) -> None:
        self.candidates = search.candidates
        self._begin(Stage.SEARCHING, lambda: self._gather(session, search), then=Stage.UNCONFIRMED)

    def look_for_dependents(self, session: Session) -> None:
        """Once the jobs are selected."""
        self.stranding = describe_stranded(self.selection.stranded_by(session, self.action))

    def confirm(self, changes: ChangeLog) -> None:
        self._begin(Stage.CHANGING, lambda: self._change(changes), then=Stage.DONE)

    def stop(self) -> None:
        with self._lock:
            self._must_stop = True
            if self.stage is Stage.UNCONFIRMED:
                self._end(Stage.STOPPED)

    def _begin(self, stage: Stage, work: Callable[[], None], *, then: Stage) -> None:
        with self._lock:
            if self.stage is not Stage.UNCONFIRMED:  # as after a double click
                return
            self.stage = stage
        thread = threading.Thread(target=self._work, args=(work, then), name="bulk change", daemon=True)
        thread.start()
        thread.join(QUICK_SECONDS)

    def _work(self, work: Callable[[], None], then: Stage) -> None:
        ends_as = Stage.STOPPED
        try:
            work()
            if not self._must_stop:
                ends_as = then
        except (RedisError, SetupError) as error:
            self.error = describe(error) if isinstance(error, RedisError) else str(error)
        finally:
            with self._lock:
                self._end(ends_as)

    def _end(self, stage: Stage) -> None:
        if self.stage is Stage.CHANGING:
            early = f", and stopped early: {self.error or 'by hand'}" if stage is Stage.STOPPED else ""
            log.info("%s", escaped(f"{self.result}{early} ({self.subject}), for {self._client}"))
        if stage is not Stage.UNCONFIRMED:
            self.selection = Selection(self.selection.counts)  # without the ids
        self.stage = stage

    def _gather(self, session: Session, search: Search) -> None:
        for looked_at in self.selection.gather(search):
            self.searched += looked_at
            if self._must_stop:
                return
        self.look_for_dependents(session)

    def _change(self, changes: ChangeLog) -> None:
        self._client, self._work_done = changes.who, JobsChange(changes, self.action)
        jobs = counted(self.selection.size, "job")  # logged first too: the process may end halfway
        log.info("%s", escaped(f"Going to {self.action.verb} {jobs} ({self.subject}), for {self._client}"))
        self.stranding, work = "", self._work_done
        expected = self.selection.stranded_by(changes.session, self.action)  # more may wait by now
        try:
            work.carry_out(self.selection, self.recorded_as, self._until_stopped)
        finally:
            if work.changed:
                took_all = work.changed == self.selection.size
                self.stranding = describe_stranded(
                    still_stranded(changes.session, expected, took_all=took_all)
                )

    def _until_stopped(self, steps: Iterator[int]) -> None:
        any(self._must_stop for _ in steps)


class BulkChanges:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_id: dict[str, BulkChange] = {}

    def get(self, change_id: str) -> BulkChange | None:
        return self._by_id.get(change_id)

    def at_work(self) -> list[BulkChange]:
        return [change for change in list(self._by_id.values()) if change.is_at_work]

    def add(self, action: Action, *, subject: str, back: str) -> BulkChange:
        with self._lock:
            if len(self.at_work()) >= MOST_AT_WORK:
                raise SetupError(f"{MOST_AT_WORK} changes are under way: wait for one, or stop it")
            change = BulkChange(action, subject=subject, back=back)
            self._by_id[change.id] = change
            at_rest = [each for each in self._by_id.values() if not each.is_at_work]
            unconfirmed = [each for each in at_rest if each.stage is Stage.UNCONFIRMED]
            for old in {*at_rest[:-MOST_KEPT], *unconfirmed[:-MOST_UNCONFIRMED]}:
                del self._by_id[old.id]
        return change
