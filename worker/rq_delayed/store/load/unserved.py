"""Looks for queues that have jobs and that nobody serves. `read_load` reports what the timers have found."""

from collections.abc import Sequence

from rq_delayed.store.replies import Step
from rq_delayed.store.session import Session

QUEUES_PER_STEP = 250


class UnservedScan:
    """Goes round all the queues that RQ knows of, in steps."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._cursor = 0

    def step(self, own_queues: Sequence[str]) -> None:
        args = {"cursor": str(self._cursor), "count": QUEUES_PER_STEP, "queues": own_queues}
        self._cursor = self._session.ask(Step, "load.scan_unserved", **args).cursor
