"""Tells of what happened to a resource, in the operator's log and in Events."""

import logging
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api
from rq_delayed_operator.events.notice import Budget, Notice
from rq_delayed_operator.status import fit_to_show

log = logging.getLogger(__name__)


@dataclass
class Announcer:
    api: Api
    name: str
    uid: str
    _budget: Budget = field(default_factory=Budget)
    _new: list[Notice] = field(default_factory=list)

    def tell(self, *notices: Notice) -> None:
        """Their Events wait for the end of the pass, so that they delay no scaling."""
        for notice in notices:
            level = logging.WARNING if notice.is_warning else logging.INFO
            log.log(level, "%s/%s: %s", self.api.namespace, self.name, fit_to_show(notice.message))
        self._new += notices

    async def flush(self) -> None:
        new, self._new = self._new, []
        try:
            for notice in self._budget.admit(new, time.monotonic()):
                await self._record(notice)
        except Exception as error:  # The log has them, and nothing rests on an Event.
            log.warning("%s/%s: an Event was not recorded: %r", self.api.namespace, self.name, error)

    async def _record(self, notice: Notice) -> None:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        about = {"namespace": self.api.namespace, "name": self.name, "uid": self.uid}
        event = {
            **names.EVENT.header,
            "metadata": {"name": f"{self.name}.{time.time_ns():x}"},
            "involvedObject": names.DELAYED_QUEUE.header | about,
            "type": "Warning" if notice.is_warning else "Normal",
            "reason": notice.reason,
            "message": fit_to_show(notice.message),
            "source": {"component": names.MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        await self.api.create(names.EVENT, event)
