"""Writes the annotations that keep node autoscalers off pods with long jobs."""

import logging
from dataclasses import dataclass, field

from rq_delayed_operator import names, protection
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.load import FailedReading, Reading
from rq_delayed_operator.observed import Observed
from rq_delayed_operator.spec.resource import DelayedQueue

log = logging.getLogger(__name__)

WRITES_PER_PASS = 20
"""So that scaling does not wait behind a thousand pods whose jobs began together."""


@dataclass
class Protector:
    api: Api
    observed: Observed
    _refused: dict[str, protection.Annotations] = field(default_factory=dict)
    """By pod. A policy that forbids these annotations is asked once for each job, not each second."""

    async def protect(self, resource: DelayedQueue, reading: Reading | FailedReading | None) -> None:
        wanted = protection.changes(resource.spec.workers, self.observed.live_pods("worker"), reading)
        self._refused = {pod: change for pod, change in self._refused.items() if wanted.get(pod) == change}
        pods = self.observed.objects[names.POD]
        for pod in [pod for pod in wanted if pod not in self._refused][:WRITES_PER_PASS]:
            # Only for the very pod that was looked at: a user may have annotated it since.
            seen = {"resourceVersion": pods[pod]["metadata"]["resourceVersion"]}
            try:
                patch = {"metadata": seen | {"annotations": wanted[pod]}}
                pods[pod] = await self.api.patch(names.POD, pod, patch)
            except ApiError as error:
                if error.is_refusal:
                    self._refused[pod] = wanted[pod]
                    where = f"{self.api.namespace}/{self.observed.name}"
                    log.warning("%s: can't annotate the pod %s for node autoscalers: %s", where, pod, error)
                elif not error.is_stale:  # If it is, the watch is about to bring the news.
                    raise
