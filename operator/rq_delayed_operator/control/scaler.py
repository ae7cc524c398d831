"""Carries out the decisions on scaling and rollouts for one resource's pools."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.control.events import announce
from rq_delayed_operator.load import FailedReading, Load, Reading
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.observed import Observed, Problem
from rq_delayed_operator.rollout import report
from rq_delayed_operator.rollout.plan import Plan, plan, step_of, uninformed_pods
from rq_delayed_operator.rollout.versions import Stage, Version, serving_fleet, versions_of, whole_fleet
from rq_delayed_operator.scaling.decision import Decision, Memory, decide
from rq_delayed_operator.scaling.fleet import Fleet
from rq_delayed_operator.scaling.retirement import Step
from rq_delayed_operator.spec.pool import Pool
from rq_delayed_operator.spec.resource import DelayedQueue


@dataclass
class Scaler:
    api: Api
    observed: Observed
    pools: dict[str, tuple[Fleet, Decision]] = field(default_factory=dict)
    """Each pool after the last pass."""
    rollouts: dict[str, Plan] = field(default_factory=dict)
    """The same, for those that have versions to tell apart."""

    async def scale(self, resource: DelayedQueue, reading: Reading | FailedReading | None) -> list[Problem]:
        """Returns the steps that the API server refused."""
        load = reading.load if isinstance(reading, Reading) else None
        pools, rollouts, refusals = {}, {}, []
        for pool in resource.spec.workers:
            if not (versions := versions_of(self.observed, pool.name, time.time())):
                continue
            memory = self.pools[pool.name][1].memory if pool.name in self.pools else Memory()
            decision = decide(pool, resource.spec.workers, serving_fleet(versions), reading, memory)
            planned = plan(pool, versions, decision.replicas, load, time.time())
            try:
                # First, so that no pod is changed on a verdict that a restart would forget.
                await self._note(resource, pool, versions, planned)
                await self._resize(resource, pool, planned, decision, reading)
                await self._lift_caps(planned, load)
                await self._delete_spent(planned)
            except ApiError as error:
                if not error.is_refusal:
                    raise
                refusals.append(Problem("Rejected", f"Scaling the pool {pool.name} was rejected: {error}"))
            pools[pool.name] = (whole_fleet(versions_of(self.observed, pool.name, time.time())), decision)
            if pool.strategy.type == "Handover" or len(versions) > 1:
                rollouts[pool.name] = planned
        self.pools, self.rollouts = pools, rollouts
        return refusals

    async def _note(self, resource: DelayedQueue, pool: Pool, before: Sequence[Version], plan: Plan) -> None:
        for old, new in zip(before, plan.versions, strict=True):
            if new.notes != old.notes:
                await self._annotate(names.DEPLOYMENT, new.deployment, new.notes.annotations)
            if new.stage is Stage.PASSED and old.stage is not Stage.PASSED:
                message = f"Pool {pool.name}: version {new.name} has passed: {new.notes.cause}"
                await announce(self.api, resource, "VersionPassed", message)
        is_news = before[0].stage is not plan.wanted.stage
        if is_news and (failure := report.failure(pool.name, plan)):
            await announce(self.api, resource, failure.reason, failure.message, is_warning=True)
        if not before[0].notes.cause and (doubt := report.doubt(pool.name, plan)):
            await announce(self.api, resource, doubt.reason, doubt.message, is_warning=True)

    async def _resize(
        self,
        resource: DelayedQueue,
        pool: Pool,
        plan: Plan,
        decision: Decision,
        reading: Reading | FailedReading | None,
    ) -> None:
        load = reading.load if isinstance(reading, Reading) else None
        for version in plan.versions:
            fleet, replicas = version.fleet, plan.replicas[version.deployment]
            step = step_of(version, plan, load, time.time(), has_read=reading is not None)
            await self._take(step, version)
            if step.replicas == fleet.replicas:
                continue
            which = f"Pool {pool.name}" + (f", version {version.name}," if len(plan.versions) > 1 else "")
            why = decision.reason if replicas == decision.replicas else "another version takes over"
            await announce(self.api, resource, "Scaled", f"{which} {fleet.replicas} → {step.replicas}: {why}")
            if step.replicas < fleet.replicas:
                for message in report.cut_short(version, plan, load.workers if load else []):
                    await announce(self.api, resource, "HandoverCutShort", message, is_warning=True)

    async def _take(self, step: Step, version: Version) -> None:
        for pod, mark in step.marks.items():
            await self._annotate(names.POD, pod, mark.annotations)
        if step.replicas != version.fleet.replicas:
            # Going down is safe only for the very state that was looked at.
            unchanged = "resourceVersion" if step.replicas < version.fleet.replicas else "uid"
            metadata = self.observed.objects[names.DEPLOYMENT][version.deployment]["metadata"]
            patch = {"metadata": {unchanged: metadata[unchanged]}, "spec": {"replicas": step.replicas}}
            await self._patch(names.DEPLOYMENT, version.deployment, patch)

    async def _lift_caps(self, plan: Plan, load: Load | None) -> None:
        """The operator can't reach Redis, so a worker takes the verdict there."""
        for pod in uninformed_pods(plan, load) if load else ():
            annotations = self.observed.objects[names.POD][pod]["metadata"].get("annotations", {})
            if names.VERDICT_ANNOTATION not in annotations:
                await self._annotate(names.POD, pod, {names.VERDICT_ANNOTATION: "passed"})

    async def _delete_spent(self, plan: Plan) -> None:
        deployments = self.observed.objects[names.DEPLOYMENT]
        for name in plan.spent:
            await self.api.delete(names.DEPLOYMENT, deployments[name])
            del deployments[name]

    async def _annotate(self, kind: Kind, name: str, annotations: dict[str, str | None]) -> None:
        # The version of the object that was looked at, so that `_take` still sees any change since.
        metadata = self.observed.objects[kind][name]["metadata"]
        guard = {"resourceVersion": metadata["resourceVersion"]} if kind is names.DEPLOYMENT else {}
        await self._patch(kind, name, {"metadata": {"annotations": annotations, **guard}})

    async def _patch(self, kind: Kind, name: str, patch: Object) -> None:
        self.observed.objects[kind][name] = await self.api.patch(kind, name, patch)
