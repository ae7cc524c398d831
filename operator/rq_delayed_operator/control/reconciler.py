"""One pass over one resource: observe, apply the children, scale, and report whatever came of it."""

import asyncio
import time
from collections.abc import Callable

from rq_delayed_operator import console_report, health, manifests, mistakes, names
from rq_delayed_operator.changes import rules_first
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.control.beat import Beat
from rq_delayed_operator.control.children import Children
from rq_delayed_operator.control.events import Announcer
from rq_delayed_operator.control.protector import Protector
from rq_delayed_operator.control.reporter import Reporter
from rq_delayed_operator.control.scaler import Scaler
from rq_delayed_operator.control.steps import Gone, Steps
from rq_delayed_operator.events.crashes import Crashes
from rq_delayed_operator.events.hand_backs import HandBacks
from rq_delayed_operator.load import FailedReading, Reading
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.mistakes import Mistake
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.observed import Observed, is_owned
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.rollout import timer
from rq_delayed_operator.spec.resource import DelayedQueue
from rq_delayed_operator.spec.status import Status
from rq_delayed_operator.status import Findings
from rq_delayed_operator.surroundings import platform_of

RESYNC_SECONDS = 60
"""Everything is read again this often, because a watch can miss a deletion."""
WARNINGS_SECONDS, WARNINGS_OBJECTS = 10, 2
"""How often Events are read, and for how many objects: each list walks all those of the namespace."""
_OBSERVING = "Reading the resource and its children"


class Reconciler:
    def __init__(
        self, api: Api, *, name: str, uid: str, platform: Platform, load_report_seconds: Callable[[], float]
    ) -> None:
        self.observed = Observed(name)
        self.resource: DelayedQueue | None = None
        self.stale: set[Kind] = set(names.WATCHED_KINDS)
        """The kinds to read again in the next pass."""
        self._api, self._name, self.uid, self._chart = api, name, uid, platform
        self._limit_ranges: list[Object] = []
        label = f"{api.namespace}/{name}"
        self._steps, self._announcer = Steps(label), Announcer(api, name, uid)
        self._console_steps = Steps(label)
        self._children = Children(
            api, self.observed, platform, self._steps, self._announcer, self._console_steps
        )
        self._scaler = Scaler(api, self.observed, self._steps, self._announcer)
        self._protector = Protector(api, self.observed)
        self._reporter = Reporter(api, self.observed, Steps(label), self._announcer, load_report_seconds)
        self._crashes, self._hand_backs = Crashes(), HandBacks()
        self._mistakes: list[Mistake] = []
        self._waits: list[Mistake] = []
        self._generation, self._timer_image = 0, ""
        self._resync, self._warnings = Beat(), Beat()

    @property
    def status(self) -> Status:
        return self._reporter.status

    @property
    def errors(self) -> int:
        return self._steps.errors + self._console_steps.errors + self._reporter.steps.errors

    @property
    def retry_at(self) -> float:
        """When a step that has failed needs a pass, by the monotonic clock."""
        # No other step is taken before that one has succeeded.
        acting = self._steps.setbacks.retry_at_of(_OBSERVING) or min(
            self._steps.setbacks.retry_at, self._console_steps.setbacks.retry_at
        )
        return min(acting, self._reporter.steps.setbacks.retry_at)

    async def run_once(self, reading: Reading | FailedReading | None) -> None:
        """Raises nothing but `Gone`."""
        began = time.monotonic()
        if self._resync.has_come(RESYNC_SECONDS) or self.retry_at <= began:
            self.stale.update(names.WATCHED_KINDS)
        if any(fleet.retiring for fleet, _ in self._scaler.pools.values()):
            self.stale.add(names.POD)  # Too much rests on them to trust a watch that may lag.
        if has_changed := bool(self.stale):
            with self._steps.confine(_OBSERVING) as is_due:
                if is_due:
                    await self._observe()
        if self.resource and not self.stale:
            await self._act(self.resource, reading, has_changed=has_changed)
            await self._look_for_trouble(reading, has_changed=has_changed)
            self._steps.setbacks.forget(due_by=began)
            self._console_steps.setbacks.forget(due_by=began)
        if self.observed.objects[names.DELAYED_QUEUE]:  # Else it has yet to be read.
            await self._reporter.report(self._findings(reading))
        await self._announcer.flush()

    async def _observe(self) -> None:
        is_resync = self.stale.issuperset(names.WATCHED_KINDS)
        kinds, selector = list(self.stale - {names.DELAYED_QUEUE}), f"{names.NAME_LABEL}={self._name}"
        finds = (self._api.find(kind, labelSelector=selector) for kind in kinds)
        lists = await asyncio.gather(*finds, return_exceptions=True)
        # The resource is always read, and last: no child is made again for one that has just been deleted.
        resource = await self._api.get(names.DELAYED_QUEUE, self._name)
        if resource is None or resource["metadata"]["uid"] != self.uid or names.is_terminating(resource):
            raise Gone
        self.observed.objects[names.DELAYED_QUEUE][self._name] = resource
        self._reporter.look_again()
        if resource["metadata"]["generation"] != self._generation:
            self._read_spec(resource)
        for kind, found in zip(kinds, lists, strict=True):
            if isinstance(found, BaseException):
                raise found
            self.observed.objects[kind] = {
                obj["metadata"]["name"]: obj
                for obj in found
                if kind is names.POD or is_owned(obj, name=self._name, uid=self.uid)
            }
        if is_resync:
            self._limit_ranges = await self._find_limit_ranges()
        if (
            platform := platform_of(self._chart, self.observed, self._limit_ranges)
        ) != self._children.platform:
            self._children.platform = platform
            self._work_out_names()
        self.stale.clear()

    async def _find_limit_ranges(self) -> list[Object]:
        try:
            return await self._api.find(names.LIMIT_RANGE)
        except ApiError as error:
            if error.is_refusal:  # a Role that was written by hand may not allow it
                return []
            raise

    def _work_out_names(self) -> None:
        if self.resource:
            self.observed.wanted = manifests.pool_deployments(self.resource, self._children.platform)

    def _read_spec(self, stored: Object) -> None:
        self.resource, self._mistakes = mistakes.read(stored)
        self._work_out_names()
        self._generation = stored["metadata"]["generation"]
        self._steps.setbacks.forget()  # What went wrong with the last spec says nothing of this one.
        self._console_steps.setbacks.forget()

    async def _act(
        self, resource: DelayedQueue, reading: Reading | FailedReading | None, *, has_changed: bool
    ) -> None:
        waits = self._waits
        with self._steps.confine("Working out the children") as is_due:
            timer_image = timer.image(resource.spec, self.observed, reading, time.time())
            waits = rules_first.waits(resource.spec, self.observed, reading, time.time())
            if is_due and (has_changed or (timer_image, waits) != (self._timer_image, self._waits)):
                await self._children.sync(resource, self._mistakes + waits, timer_image=timer_image)
                self._timer_image, self._waits = timer_image, waits
        await self._scaler.scale(resource.spec, reading, waits)
        with self._steps.confine("Marking pods for node autoscalers") as is_due:
            if is_due:
                await self._protector.protect(resource, reading)

    async def _look_for_trouble(self, reading: Reading | FailedReading | None, *, has_changed: bool) -> None:
        with self._steps.confine("Looking for trouble in the pods") as is_due:
            if has_changed:
                self._announcer.tell(*self._crashes.of_pods(self.observed.objects[names.POD].values()))
            if isinstance(reading, Reading):
                self._announcer.tell(*self._crashes.of_jobs(reading.load))
                self._announcer.tell(*self._hand_backs.of_jobs(reading.load))
            if is_due and self._warnings.has_come(WARNINGS_SECONDS):
                stuck = health.unexplained(self.observed, time.time())[:WARNINGS_OBJECTS]
                uids = [obj["metadata"]["uid"] for obj in stuck]
                warnings = {uid: await self._last_warning(uid) for uid in uids}
                if warnings != self.observed.warnings:
                    self.observed.warnings = warnings
                    self._reporter.look_again()

    async def _last_warning(self, uid: str) -> str:
        try:
            events = await self._api.find(names.EVENT, fieldSelector=f"type=Warning,involvedObject.uid={uid}")
        except ApiError:  # It is only a detail of the message.
            return ""
        return health.last_warning(events)

    def _findings(self, reading: Reading | FailedReading | None) -> Findings:
        problems = [each.problem for each in self._mistakes + self._waits if not each.is_the_consoles]
        problems += self._steps.setbacks.problems
        if self.resource is None:
            return Findings(None, problems, reading)
        # After a pass that could not scale, the scaler may still know a pool that the spec has lost.
        pools = {name: each for name, each in self._scaler.pools.items() if name in self.observed.wanted}
        rollouts = {name: each for name, each in self._scaler.rollouts.items() if name in pools}
        return Findings(self.resource.spec, problems, reading, pools, rollouts, self._console_problems())

    def _console_problems(self) -> list[Problem]:
        if not self._chart.own_image:
            return [console_report.NO_IMAGE]
        found = [each.problem for each in self._mistakes if each.is_the_consoles]
        return found + self._console_steps.setbacks.problems
