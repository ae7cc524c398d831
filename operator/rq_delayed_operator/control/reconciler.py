"""One pass over one resource: observe, apply the children, scale, report."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime

from pydantic import ValidationError

from rq_delayed_operator import manifests, names, status
from rq_delayed_operator.control.api import Api
from rq_delayed_operator.control.beat import Beat
from rq_delayed_operator.control.children import Children
from rq_delayed_operator.control.hand_backs import HandBacks
from rq_delayed_operator.control.protector import Protector
from rq_delayed_operator.control.scaler import Scaler
from rq_delayed_operator.load import FailedReading, Reading
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.observed import Observed, Problem, is_owned
from rq_delayed_operator.rollout import timer
from rq_delayed_operator.spec.resource import DelayedQueue
from rq_delayed_operator.spec.status import Status

RESYNC_SECONDS = 60
"""Everything is read again this often, because a watch can miss a deletion."""
RETRY_REFUSED_SECONDS = 10
"""What stands in a child's way is not watched."""


class Gone(Exception):
    """The resource has been deleted, or replaced by another of the same name."""


class Reconciler:
    def __init__(
        self, api: Api, *, name: str, uid: str, platform: Platform, load_report_seconds: Callable[[], float]
    ) -> None:
        self.observed = Observed(name)
        self.resource: DelayedQueue | None = None
        self.status = Status()
        """As it stands on the resource."""
        self.stale: set[Kind] = set(names.WATCHED_KINDS)
        """The kinds to read again in the next pass."""
        self._api, self._name, self.uid = api, name, uid
        self._load_report_seconds = load_report_seconds
        self._children = Children(api, self.observed, platform)
        self._scaler = Scaler(api, self.observed)
        self._protector = Protector(api, self.observed)
        self._hand_backs = HandBacks(api)
        self._refusals: list[Problem] = []
        self._timer_image = ""
        self._reported_gist: object = None
        self._resync, self._load_report = Beat(), Beat()

    async def run_once(self, reading: Reading | FailedReading | None) -> None:
        if self._resync.has_come(RETRY_REFUSED_SECONDS if self._refusals else RESYNC_SECONDS):
            self.stale.update(names.WATCHED_KINDS)
        if any(fleet.retiring for fleet, _ in self._scaler.pools.values()):
            self.stale.add(names.POD)  # Too much rests on them to trust a watch that may lag.
        if has_changed := bool(self.stale):
            await self._observe()
            self._read_spec()
        if self.resource:
            timer_image = timer.image(self.resource.spec, self.observed, reading, time.time())
            if has_changed or timer_image != self._timer_image:
                self._refusals = await self._children.sync(self.resource, timer_image=timer_image)
                self._timer_image = timer_image
        if has_changed:
            self._reported_gist = None
        refusals = self._refusals + (
            await self._scaler.scale(self.resource, reading) if self.resource else []
        )
        if self.resource:
            await self._protector.protect(self.resource, reading)
            if isinstance(reading, Reading):
                await self._hand_backs.report(self.resource, reading.load)
        generation = self.observed.resource["metadata"]["generation"]
        if reading is None and self.status.observed_generation == generation:
            return  # Just after a restart, the status that is there knows more.
        pools = self._scaler.pools if self.resource else {}
        rollouts = self._scaler.rollouts if self.resource else {}
        gist = status.gist(refusals, reading, pools, rollouts)
        load_is_due = self._load_report.has_come(self._load_report_seconds())
        if gist == self._reported_gist and not load_is_due:
            return
        spec = self.resource.spec if self.resource else None
        new = status.compute(
            spec,
            self.observed,
            refusals=refusals,
            reading=reading,
            pools=pools,
            rollouts=rollouts,
            now=datetime.now(UTC),
        )
        if new != self.status and (load_is_due or not status.differs_only_in_load(new, self.status)):
            await self._report(new)
        self._reported_gist = gist

    async def _observe(self) -> None:
        # The resource is always read, and last: no child is made again for one that has just been deleted.
        kinds, self.stale = list(self.stale - {names.DELAYED_QUEUE}), set()
        selector = f"{names.NAME_LABEL}={self._name}"
        lists = await asyncio.gather(*(self._api.find(kind, labelSelector=selector) for kind in kinds))
        for kind, found in zip(kinds, lists, strict=True):
            self.observed.objects[kind] = {
                obj["metadata"]["name"]: obj
                for obj in found
                if kind is names.POD or is_owned(obj, name=self._name, uid=self.uid)
            }
        resource = await self._api.get(names.DELAYED_QUEUE, self._name)
        if resource is None or resource["metadata"]["uid"] != self.uid or names.is_terminating(resource):
            raise Gone
        self._hold(resource)

    def _hold(self, resource: Object) -> None:
        self.observed.objects[names.DELAYED_QUEUE][self._name] = resource
        self.status = Status.model_validate(resource["status"])

    def _read_spec(self) -> None:
        try:
            self.resource = DelayedQueue.model_validate(self.observed.resource)
            self.observed.wanted = manifests.pool_deployments(self.resource, self._children.platform)
        except ValidationError as error:
            self.resource = None
            self._refusals = [
                Problem("InvalidSpec", f"{'.'.join(map(str, each['loc']))}: {each['msg']}")
                for each in error.errors()
            ]

    async def _report(self, new: Status) -> None:
        body = {
            **names.DELAYED_QUEUE.header,
            "metadata": {"name": self._name, "uid": self.uid},
            "status": new.to_object(),
        }
        written = await self._api.apply(names.DELAYED_QUEUE, body, force=True, subresource="status")
        if written["metadata"]["generation"] != new.observed_generation:
            self.stale.add(names.DELAYED_QUEUE)
        self._hold(written)
