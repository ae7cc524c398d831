"""The loop of one resource: a pass after each change that is watched, and after each reading of the load."""

import asyncio
import contextlib
import math
import time

import aiohttp

from rq_delayed_operator import names
from rq_delayed_operator.control.reader import load_url, read_load
from rq_delayed_operator.control.reconciler import Reconciler
from rq_delayed_operator.control.steps import Gone
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.snapshot.load import FailedReading, Reading, horizons
from rq_delayed_operator.snapshot.readings import Readings

READ_EVERY_SECONDS = 1
READ_GRID_SECONDS = 0.5
"""Readings start together, at multiples of this: waking for each alone costs much more CPU."""
PAUSE_SECONDS = 0.1
"""Between passes, so that a flurry of changes makes few."""


class Loop:
    def __init__(
        self, namespace: str, name: str, reconciler: Reconciler, session: aiohttp.ClientSession
    ) -> None:
        self.namespace, self.name, self.label = namespace, name, f"{namespace}/{name}"
        self.reconciler = reconciler
        self.turned_at = time.monotonic()
        self.passes = 0
        self._session = session
        self._readings = Readings()
        self._woken = asyncio.Event()
        self._noticed: list[tuple[Kind, str, str | None]] = []
        """Kinds, names and versions. A deleted object has no version."""

    @property
    def errors(self) -> int:
        return self.reconciler.steps.errors

    def notice(self, kind: Kind, obj: Object, *, deleted: bool) -> None:
        change = (kind, obj["metadata"]["name"], None if deleted else obj["metadata"]["resourceVersion"])
        if self._is_news(*change):
            self._noticed.append(change)
            self._woken.set()

    def _is_news(self, kind: Kind, name: str, version: str | None) -> bool:
        held = self.reconciler.observed.objects[kind].get(name)
        return not held or held["metadata"]["resourceVersion"] != version

    async def run(self) -> None:
        """Until the resource is gone. The load is read on the side, so a timer that hangs delays no edit."""
        async with asyncio.TaskGroup() as tasks:
            reader = tasks.create_task(self._keep_reading(), name=f"load of {self.label}")
            with contextlib.suppress(Gone):
                await self._keep_reconciling()
            reader.cancel()

    async def _keep_reconciling(self) -> None:
        while True:
            self._woken.clear()
            self.turned_at = time.monotonic()
            self.passes += 1
            # Asked again, because a watch often reports our own write before the write's answer does.
            self.reconciler.observer.stale.update(
                change[0] for change in self._noticed if self._is_news(*change)
            )
            self._noticed.clear()
            if await self.reconciler.run_once(self._readings.current):
                self._woken.set()
            not_before = time.monotonic() + PAUSE_SECONDS
            await self._wait_for_cause()
            await asyncio.sleep(not_before - time.monotonic())

    async def _wait_for_cause(self) -> None:
        retry_in = self.reconciler.retry_at - time.monotonic()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(retry_in if math.isfinite(retry_in) else None):
                await self._woken.wait()

    async def _keep_reading(self) -> None:
        while True:
            started = time.monotonic()
            self._readings.add(await self._read(), time.monotonic())
            self._woken.set()
            next_at = round((started + READ_EVERY_SECONDS) / READ_GRID_SECONDS) * READ_GRID_SECONDS
            await asyncio.sleep(next_at - time.monotonic())

    async def _read(self) -> Reading | FailedReading:
        resource, observed = self.reconciler.resource, self.reconciler.observed
        service = observed.objects[names.SERVICE].get(names.timer_name(observed.name), {})
        address = service.get("spec", {}).get("clusterIP", "None")
        if resource is None or address == "None":
            return FailedReading("TimerUnreachable", "The timer has no Service with an address")
        # By address: name lookups share a few threads, where one resource's could hold up another's.
        return await read_load(self._session, load_url(address), horizons(resource.spec))
