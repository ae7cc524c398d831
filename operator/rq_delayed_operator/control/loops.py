"""Keeps one loop running for each resource, while this operator leads."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import aiohttp
from kubernetes.aio.client import ApiClient

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api
from rq_delayed_operator.control.loop import Loop
from rq_delayed_operator.control.reconciler import Reconciler
from rq_delayed_operator.control.term import Term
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
    term: Term | None = None
    """None while this operator stands by."""
    _uids: dict[tuple[str, str], str] = field(default_factory=dict)
    """Every resource, by namespace and name. A standby keeps them too, so that it can start at once."""
    _running: dict[tuple[str, str], _Running] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Loop]:
        return (running.loop for running in self._running.values())

    def leads(self) -> bool:
        return bool(self.term and self.term.seconds_left)

    def lead(self, term: Term) -> None:
        """Each term has new loops, which read everything afresh."""
        self.term = term
        for key, uid in self._uids.items():
            self._start(key, uid)

    def stand_by(self) -> None:
        if self.term:
            self.term.end()
        for running in self._running.values():
            running.task.cancel()
        self.term, self._running = None, {}

    def notice(self, kind: Kind, obj: Object, *, deleted: bool) -> None:
        metadata = obj["metadata"]
        if kind is names.DELAYED_QUEUE:
            key = (metadata["namespace"], metadata["name"])
            is_known = self._uids.get(key) == metadata["uid"]
            if deleted or names.is_terminating(obj):
                if is_known:
                    del self._uids[key]
            elif not is_known:
                self._uids[key] = metadata["uid"]
                if self.term:
                    self._start(key, metadata["uid"])
        else:
            key = (metadata["namespace"], metadata.get("labels", {}).get(names.NAME_LABEL, ""))
        if key in self._running:
            self._running[key].loop.notice(kind, obj, deleted=deleted)

    def _start(self, key: tuple[str, str], uid: str) -> None:
        namespace, name = key
        if key in self._running:
            self._running[key].task.cancel()
        reconciler = Reconciler(
            Api(self.client, namespace, self.term),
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
            if key in self._running and self._running[key].loop is loop:
                del self._running[key]
            if self._uids.get(key) == uid:  # A watch can miss a deletion.
                del self._uids[key]

        # In the task group, a loop that dies ends the operator, and Kubernetes starts it again.
        self._running[key] = _Running(loop, self.tasks.create_task(run(), name=f"loop of {loop.label}"))
