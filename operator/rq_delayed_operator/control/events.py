"""Tells of what happened to a resource, in the operator's log and in Events."""

import logging
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.events.notice import Budget, Notice
from rq_delayed_operator.status.summary import fit_to_show

log = logging.getLogger(__name__)

MOST_UNSENT = 50
RETRY_SECONDS = 30


@dataclass
class Announcer:
    api: Api
    name: str
    uid: str
    _budget: Budget = field(default_factory=Budget)
    _new: list[Notice] = field(default_factory=list)
    _unsent: list[Notice] = field(default_factory=list)
    _retry_at: float = 0

    def tell(self, *notices: Notice) -> None:
        """Their Events wait for the end of the pass, so that they delay no scaling."""
        for notice in notices:
            level = logging.WARNING if notice.is_warning else logging.INFO
            log.log(level, "%s/%s: %s", self.api.namespace, self.name, fit_to_show(notice.message))
        self._new += notices

    async def flush(self) -> None:
        new, self._new, now = self._new, [], time.monotonic()
        self._unsent += self._budget.admit(new, now)
        del self._unsent[:-MOST_UNSENT]
        while self._unsent and now >= self._retry_at:
            try:
                await self._record(self._unsent[0])
            except Exception as error:  # The log has it, and nothing rests on an Event.
                log.warning("%s/%s: an Event was not recorded: %r", self.api.namespace, self.name, error)
                if not (isinstance(error, ApiError) and error.is_refusal):
                    self._retry_at = time.monotonic() + RETRY_SECONDS
                    return
            del self._unsent[0]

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
