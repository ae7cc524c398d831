"""Tells of the jobs that deploys keep cutting short."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.snapshot.load import Load


@dataclass
class HandBacks:
    _told: dict[str, int] = field(default_factory=dict)
    """By job, the count that has had its Event."""

    def of_jobs(self, load: Load) -> Iterator[Notice]:
        told, self._told = self._told, {job.id: job.count for job in load.handed_back}
        for job in load.handed_back:
            if job.count > told.get(job.id, 0):
                yield Notice.warning(
                    "JobKeepsRestarting",
                    f"The job {job.id[:200]!r} on {job.queue!r} has been interrupted {job.count} times, and "
                    "starts over each time. Give it checkpoints, or its pool the strategy Handover or a "
                    "longer terminationGracePeriodSeconds",
                )
