"""Carries out the scaling decisions for one resource's pools."""

import logging
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.load import FailedReading, Reading
from rq_delayed_operator.manifests.common import reference
from rq_delayed_operator.names import Object
from rq_delayed_operator.observed import Observed, Problem
from rq_delayed_operator.scaling.decision import Decision, Memory, decide
from rq_delayed_operator.scaling.fleet import Fleet
from rq_delayed_operator.scaling.retirement import Step, next_step
from rq_delayed_operator.spec.pool import Pool
from rq_delayed_operator.spec.resource import DelayedQueue

log = logging.getLogger(__name__)


@dataclass
class Scaler:
    api: Api
    observed: Observed
    pools: dict[str, tuple[Fleet, Decision]] = field(default_factory=dict)
    """Each pool after the last pass."""

    async def scale(self, resource: DelayedQueue, reading: Reading | FailedReading | None) -> list[Problem]:
        """Returns the steps that the API server refused."""
        pools, refusals = {}, []
        for pool in resource.spec.workers:
            if (deployment := self.observed.deployment(pool.name)) is None:
                continue
            fleet = self._fleet(pool)
            memory = self.pools[pool.name][1].memory if pool.name in self.pools else Memory()
            decision = decide(pool, resource.spec.workers, fleet, reading, memory)
            if reading is None:
                # Just after a restart. With no echoes to go by, retirements stay as they are.
                step = Step(max(fleet.replicas, decision.replicas), {})
            else:
                processes = reading.load.workers if isinstance(reading, Reading) else []
                step = next_step(fleet, decision.replicas, processes, time.time())
            try:
                await self._take(step, deployment)
            except ApiError as error:
                if not error.is_refusal:
                    raise
                refusals.append(Problem("Rejected", f"Scaling the pool {pool.name} was rejected: {error}"))
            else:
                if step.replicas != fleet.replicas:
                    change = f"{fleet.replicas} → {step.replicas}: {decision.reason}"
                    await self._announce(resource, f"Pool {pool.name} {change}")
            unchanged = step == Step(fleet.replicas, {})
            pools[pool.name] = (fleet if unchanged else self._fleet(pool), decision)
        self.pools = pools
        return refusals

    def _fleet(self, pool: Pool) -> Fleet:
        deployment = self.observed.deployment(pool.name)
        assert deployment
        return Fleet.of(deployment, self.observed.live_pods("worker", pool.name))

    async def _take(self, step: Step, deployment: Object) -> None:
        for pod, mark in step.marks.items():
            patch: Object = {"metadata": {"annotations": mark.annotations}}
            self.observed.objects[names.POD][pod] = await self.api.patch(names.POD, pod, patch)
        metadata, replicas = deployment["metadata"], deployment["spec"]["replicas"]
        if step.replicas != replicas:
            # Going down is safe only for the very state that was looked at.
            unchanged = "resourceVersion" if step.replicas < replicas else "uid"
            patch = {"metadata": {unchanged: metadata[unchanged]}, "spec": {"replicas": step.replicas}}
            patched = await self.api.patch(names.DEPLOYMENT, metadata["name"], patch)
            self.observed.objects[names.DEPLOYMENT][metadata["name"]] = patched

    async def _announce(self, resource: DelayedQueue, message: str) -> None:
        namespace, name = resource.metadata.namespace, resource.metadata.name
        log.info("%s/%s: %s", namespace, name, message)
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        event = {
            **names.EVENT.header,
            "metadata": {"name": f"{name}.{time.time_ns():x}"},
            "involvedObject": reference(resource) | {"namespace": namespace},
            "type": "Normal",
            "reason": "Scaled",
            "message": message,
            "source": {"component": names.MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self.api.create(names.EVENT, event)
        except ApiError as error:
            log.warning("%s/%s: the Event was not recorded: %s", namespace, name, error)
