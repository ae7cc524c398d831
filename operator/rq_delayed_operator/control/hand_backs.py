"""Tells of the jobs that deploys keep cutting short."""

from dataclasses import dataclass, field

from rq_delayed_operator.control.api import Api
from rq_delayed_operator.control.events import announce
from rq_delayed_operator.load import Load
from rq_delayed_operator.spec.resource import DelayedQueue

EVENTS_PER_READING = 5
"""One deploy can cut thousands of jobs short, and the remedy is the same for all."""


@dataclass
class HandBacks:
    api: Api
    _told: dict[str, int] = field(default_factory=dict)
    """By job, the count that has had its Event."""

    async def report(self, resource: DelayedQueue, load: Load) -> None:
        news = [job for job in load.handed_back if job.count > self._told.get(job.id, 0)]
        self._told = {job.id: job.count for job in load.handed_back}
        for job in news[:EVENTS_PER_READING]:
            message = (
                f"The job {job.id[:200]!r} on {job.queue!r} has been handed back {job.count} times, and "
                "starts over each time. Give it checkpoints, or its pool the strategy Handover or a longer "
                "terminationGracePeriodSeconds"
            )
            await announce(self.api, resource, "JobKeepsRestarting", message, is_warning=True)
