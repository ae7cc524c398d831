"""Keeps one loop running for each resource."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import aiohttp
from kubernetes.aio.client import ApiClient

from rq_delayed_operator import names
from rq_delayed_operator.control import deletion
from rq_delayed_operator.control.api import Api
from rq_delayed_operator.control.loop import Loop
from rq_delayed_operator.control.reconciler import Reconciler
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.names import Kind, Object

LOAD_REPORT_SECONDS = 5
"""The counts of jobs move all the time, so a change in them alone is written this seldom."""
LOAD_REPORTS_PER_SECOND = 10
"""For all resources together, to spare the API server."""


class _Running(NamedTuple):
    loop: Loop
    task: asyncio.Task[None]


@dataclass
class Loops:
    client: ApiClient
    session: aiohttp.ClientSession
    tasks: asyncio.TaskGroup
    platform: Platform
    _running: dict[tuple[str, str], _Running] = field(default_factory=dict)
    """By namespace and name."""

    def __iter__(self) -> Iterator[Loop]:
        return (running.loop for running in self._running.values())

    def notice(self, kind: Kind, obj: Object, *, deleted: bool) -> None:
        metadata = obj["metadata"]
        if kind is names.DELAYED_QUEUE:
            key = (metadata["namespace"], metadata["name"])
            is_new = key not in self._running or self._running[key].loop.reconciler.uid != metadata["uid"]
            if is_new and not deleted and not names.is_terminating(obj):
                self._start(key, metadata["uid"])
        else:
            key = (metadata["namespace"], metadata.get("labels", {}).get(names.NAME_LABEL, ""))
        if deleted and deletion.is_redis_service(kind, obj):
            self.tasks.create_task(deletion.bring_back(Api(self.client, metadata["namespace"]), obj))
        if key in self._running:
            self._running[key].loop.notice(kind, obj, deleted=deleted)

    def _start(self, key: tuple[str, str], uid: str) -> None:
        namespace, name = key
        if key in self._running:
            self._running[key].task.cancel()
        reconciler = Reconciler(
            Api(self.client, namespace),
            name=name,
            uid=uid,
            platform=self.platform,
            load_report_seconds=lambda: max(
                LOAD_REPORT_SECONDS, len(self._running) / LOAD_REPORTS_PER_SECOND
            ),
        )
        loop = Loop(namespace, name, reconciler, self.session)

        async def run() -> None:
            await loop.run()
            if self._running[key].loop is loop:
                del self._running[key]

        # In the task group, a loop that dies ends the operator, and Kubernetes starts it again.
        self._running[key] = _Running(loop, self.tasks.create_task(run(), name=f"loop of {loop.label}"))

    def stop(self) -> None:
        for running in self._running.values():
            running.task.cancel()
