"""Writes a resource's status: the one exit of every pass."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from rq_delayed_operator import names, status
from rq_delayed_operator.control.api import Api
from rq_delayed_operator.control.beat import Beat
from rq_delayed_operator.control.events import Announcer
from rq_delayed_operator.control.steps import Steps
from rq_delayed_operator.events import conditions
from rq_delayed_operator.observed import Observed
from rq_delayed_operator.spec.status import Status
from rq_delayed_operator.status import Findings

_STEP = "Reporting the status"


@dataclass
class Reporter:
    api: Api
    observed: Observed
    steps: Steps
    announcer: Announcer
    load_report_seconds: Callable[[], float]
    status: Status = field(default_factory=Status)
    """As it stands on the resource."""
    _gist: object = None
    _load_report: Beat = field(default_factory=Beat)

    def look_again(self) -> None:
        """The objects have changed, and maybe the status with them."""
        self.status, self._gist = Status.model_validate(self.observed.resource["status"]), None

    async def report(self, found: Findings) -> None:
        if not self.steps.setbacks.is_due(_STEP, time.monotonic()):
            return
        with self.steps.confine(_STEP):
            await self._report_in_full(found)
        if failures := [each for each in self.steps.setbacks.problems if each.reason != "Progressing"]:
            # What stands there must not go on saying Ready. If this fails too, the log has the cause.
            with suppress(Exception):
                await self._write(status.compute(Findings(None, failures), self.observed, datetime.now(UTC)))

    async def _report_in_full(self, found: Findings) -> None:
        is_current = self.status.observed_generation == self.observed.resource["metadata"]["generation"]
        if found.reading is None and is_current:
            return  # Just after a restart, the status that is there knows more.
        gist, load_is_due = found.gist, self._load_report.has_come(self.load_report_seconds())
        if gist == self._gist and not load_is_due:
            return
        self._gist = None
        new = status.compute(found, self.observed, datetime.now(UTC))
        if load_is_due or not status.differs_only_in_load(new, self.status):
            await self._write(new)
        self._gist = gist

    async def _write(self, new: Status) -> None:
        if new == self.status:
            return
        name, uid = self.observed.name, self.observed.resource["metadata"]["uid"]
        body = {
            **names.DELAYED_QUEUE.header,
            "metadata": {"name": name, "uid": uid},
            "status": new.to_object(),
        }
        written = await self.api.apply(names.DELAYED_QUEUE, body, force=True, subresource="status")
        self.announcer.tell(*conditions.changes(self.status, new))
        self.status = new
        # One with a newer spec is left to the watch, for which it is then still news.
        if written["metadata"]["generation"] == new.observed_generation:
            self.observed.objects[names.DELAYED_QUEUE][name] = written
