"""One pass over one resource: observe, plan, apply."""

import asyncio
import time
from collections.abc import Callable

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api
from rq_delayed_operator.control.events import Announcer
from rq_delayed_operator.control.observer import Observer
from rq_delayed_operator.control.steps import Steps
from rq_delayed_operator.control.writer import Writer
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.plan.passes import Memory, Plan, plan, plan_failure
from rq_delayed_operator.plan.snapshot import Snapshot
from rq_delayed_operator.plan.writes import Step
from rq_delayed_operator.snapshot.load import FailedReading, Reading
from rq_delayed_operator.snapshot.objects import Observed
from rq_delayed_operator.spec.resource import DelayedQueue
from rq_delayed_operator.spec.status import Status

_OBSERVING, _PLANNING = "Reading the resource and its children", "Planning"


class Reconciler:
    def __init__(
        self, api: Api, *, name: str, uid: str, platform: Platform, load_report_seconds: Callable[[], float]
    ) -> None:
        self.observed = Observed(name)
        self.observer = Observer(api, self.observed, uid)
        self.steps = Steps(f"{api.namespace}/{name}")
        self._announcer = Announcer(api, name, uid)
        self._writer = Writer(api, self.observed, uid, self._announcer)
        self._chart, self._load_report_seconds = platform, load_report_seconds
        self._memory, self._generation = Memory(), 0

    @property
    def resource(self) -> DelayedQueue | None:
        return self._memory.wishes.resource if self._memory.wishes else None

    @property
    def status(self) -> Status:
        stored = self.observed.objects[names.DELAYED_QUEUE].get(self.observed.name)
        return Status.model_validate(stored["status"]) if stored else Status()

    @property
    def retry_at(self) -> float:
        """When a step that has failed needs a pass, by the monotonic clock."""
        # No other step is taken before these have succeeded.
        setbacks = self.steps.setbacks
        return setbacks.retry_at_of(_OBSERVING) or setbacks.retry_at_of(_PLANNING) or setbacks.retry_at

    async def run_once(self, reading: Reading | FailedReading | None) -> bool:
        """Returns whether what it did calls for another pass. Raises nothing but `Gone`."""
        began = time.monotonic()
        await self._observe(began)
        if not self.observed.objects[names.DELAYED_QUEUE]:  # It has yet to be read.
            return False
        before = self.observed.revision, self.steps.setbacks.retry_at
        if planned := self._plan(reading, began):
            self._memory = planned.memory
            self.steps.setbacks.keep_only(planned.unfinished | {_OBSERVING, _PLANNING})
            self._announcer.tell(*planned.notices)
            for stage in planned.stages:
                await asyncio.gather(*map(self._take, stage))
        await self._announcer.flush()
        return (self.observed.revision, self.steps.setbacks.retry_at) != before

    async def _observe(self, began: float) -> None:
        if self.retry_at <= began:
            self.observer.stale.update(names.WATCHED_KINDS)
        if not self.steps.setbacks.is_due(_OBSERVING, began):
            return
        with self.steps.confine(_OBSERVING):
            await self.observer.observe()
        stored = self.observed.objects[names.DELAYED_QUEUE].get(self.observed.name)
        if stored and stored["metadata"]["generation"] != self._generation:
            self._generation = stored["metadata"]["generation"]
            # What went wrong with the last spec says nothing of this one.
            self.steps.setbacks.keep_only({_OBSERVING})

    def _plan(self, reading: Reading | FailedReading | None, began: float) -> Plan | None:
        setbacks = self.steps.setbacks.at(began)
        answers, self._writer.answers = self._writer.answers, []
        new_secrets, self._writer.new_secrets = self._writer.new_secrets, []
        snapshot = Snapshot(
            now=time.time(),
            observed=self.observed,
            chart=self._chart,
            reading=reading,
            answers=answers,
            new_secrets=new_secrets,
            setbacks=setbacks,
            unread=setbacks[_OBSERVING].problem if _OBSERVING in setbacks else None,
            load_report_seconds=self._load_report_seconds(),
        )
        if not snapshot.is_paused(_PLANNING):
            with self.steps.confine(_PLANNING):
                return plan(snapshot, self._memory)
        elif (problem := setbacks[_PLANNING].problem).reason != "Progressing":
            with self.steps.confine("Telling of a failed plan"):
                return plan_failure(problem, snapshot, self._memory)
        return None

    async def _take(self, step: Step) -> None:
        with self.steps.confine(step.name):
            for write in step.writes:
                await self._writer.write(write)
