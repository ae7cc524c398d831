"""Carries out the decisions on scaling and rollouts. Each pool is a step of its own."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

from rq_delayed_operator import names
from rq_delayed_operator.changes import rules_first
from rq_delayed_operator.changes.pools import Annotate, Delete, Resize, Write, writes
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.control.events import Announcer
from rq_delayed_operator.control.steps import Steps
from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.load import FailedReading, Reading
from rq_delayed_operator.mistakes import Mistake
from rq_delayed_operator.names import Object
from rq_delayed_operator.observed import Observed
from rq_delayed_operator.rollout.plan import Plan, plan
from rq_delayed_operator.rollout.versions import serving_fleet, versions_of, whole_fleet
from rq_delayed_operator.scaling.decision import Decision, Memory, decide
from rq_delayed_operator.scaling.fleet import Fleet
from rq_delayed_operator.spec.pool import Pool
from rq_delayed_operator.spec.resource import Spec


@dataclass
class Scaler:
    api: Api
    observed: Observed
    steps: Steps
    announcer: Announcer
    pools: dict[str, tuple[Fleet, Decision]] = field(default_factory=dict)
    """Each pool after the last pass."""
    rollouts: dict[str, Plan] = field(default_factory=dict)
    """The same, for those that have versions to tell apart."""

    async def scale(
        self, spec: Spec, reading: Reading | FailedReading | None, waits: Sequence[Mistake]
    ) -> None:
        """`waits` are those of pools for their queues' rules."""
        earlier, self.pools, self.rollouts = self.pools, {}, {}
        work = []
        for pool in spec.workers:
            with self.steps.confine(f"Planning the pool {pool.name}"):
                memory = earlier[pool.name][1].memory if pool.name in earlier else Memory()
                if due := self._plan(pool, spec, reading, memory, waits):
                    work.append(self._carry_out(pool.name, due))
        if work:
            await asyncio.gather(*work)

    def _plan(
        self,
        pool: Pool,
        spec: Spec,
        reading: Reading | FailedReading | None,
        memory: Memory,
        waits: Sequence[Mistake],
    ) -> list[Write]:
        now, load = time.time(), reading.load if isinstance(reading, Reading) else None
        if not (versions := versions_of(self.observed, pool.name, now)):
            return []
        decision = decide(pool, spec.workers, serving_fleet(versions), reading, memory)
        if decision.replicas and rules_first.keeps_at_zero(pool, self.observed, waits):
            decision = decision._replace(replicas=0, reason="waiting for its queues' rules")
        planned = plan(pool, versions, decision.replicas, load, now)
        self.pools[pool.name] = (whole_fleet(versions), decision)
        if pool.strategy.type == "Handover" or len(versions) > 1:
            self.rollouts[pool.name] = planned
        return list(writes(pool.name, versions, planned, decision, reading, self.observed, now))

    async def _carry_out(self, pool: str, due: list[Write]) -> None:
        with self.steps.confine(f"Scaling the pool {pool}") as is_due:
            for write in due if is_due else ():
                await self._write(write)
            self.pools[pool] = (
                whole_fleet(versions_of(self.observed, pool, time.time())),
                self.pools[pool][1],
            )

    async def _write(self, write: Write) -> None:
        objects = self.observed.objects
        match write:
            case Annotate(kind, name, annotations):
                # The version that was looked at, so that a later scale-down still sees any change since.
                guard = _unchanged(objects[kind][name]) if kind is names.DEPLOYMENT else {}
                patch = {"metadata": {"annotations": annotations, **guard}}
                objects[kind][name] = await self.api.patch(kind, name, patch)
            case Resize(name, replicas):
                objects[names.DEPLOYMENT][name] = await self._resize(
                    objects[names.DEPLOYMENT][name], replicas
                )
            case Delete(name):
                await self.api.delete(names.DEPLOYMENT, objects[names.DEPLOYMENT][name])
                del objects[names.DEPLOYMENT][name]
            case Notice():
                self.announcer.tell(write)

    async def _resize(self, deployment: Object, replicas: int) -> Object:
        """Only from the count that was looked at, so a late write of a deposed operator does nothing."""
        metadata = deployment["metadata"]
        if replicas < deployment["spec"]["replicas"]:
            # Going down is safe only for the very state that was looked at.
            patch = {"metadata": _unchanged(deployment), "spec": {"replicas": replicas}}
            return await self.api.patch(names.DEPLOYMENT, metadata["name"], patch)
        # Going up must not wait for a status that changes with each pod that starts.
        operations = [
            {"op": "test", "path": "/metadata/generation", "value": metadata["generation"]},
            {"op": "replace", "path": "/spec/replicas", "value": replicas},
        ]
        try:
            return await self.api.edit(names.DEPLOYMENT, metadata["name"], operations)
        except ApiError as error:  # A test that fails is answered like a policy's refusal.
            live = await self.api.get(names.DEPLOYMENT, metadata["name"])
            if live and live["metadata"]["generation"] != metadata["generation"]:
                raise ApiError(HTTPStatus.CONFLICT, "the Deployment has changed") from error
            raise


def _unchanged(obj: Object) -> Object:
    return {"resourceVersion": obj["metadata"]["resourceVersion"]}
