"""Runs kopf, whose watches do nothing but start and wake the resources' loops."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import kopf
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api
from rq_delayed_operator.control.loop import Loop
from rq_delayed_operator.control.reconciler import Reconciler
from rq_delayed_operator.names import Kind, Object

WEDGED_SECONDS = 300
"""A loop turns every few seconds, even when every call that it makes times out."""


@dataclass
class Loops:
    client: ApiClient
    session: aiohttp.ClientSession
    tasks: asyncio.TaskGroup
    redis_image: str
    _running: dict[tuple[str, str], tuple[str, Loop, asyncio.Task[None]]] = field(default_factory=dict)
    """By namespace and name: the resource's uid, its loop and the loop's task."""

    def notice(self, kind: Kind, obj: Object, *, deleted: bool) -> None:
        metadata = obj["metadata"]
        if kind is names.DELAYED_QUEUE:
            key = (metadata["namespace"], metadata["name"])
            uid, _, _ = self._running.get(key, (None, None, None))
            if uid != metadata["uid"] and not deleted and not names.is_terminating(obj):
                self._start(key, metadata["uid"])
        else:
            key = (metadata["namespace"], metadata.get("labels", {}).get(names.NAME_LABEL, ""))
        if key in self._running:
            self._running[key][1].notice(kind, obj, deleted=deleted)

    def _start(self, key: tuple[str, str], uid: str) -> None:
        namespace, name = key
        if key in self._running:
            self._running[key][2].cancel()
        reconciler = Reconciler(Api(self.client, namespace), name=name, uid=uid, redis_image=self.redis_image)
        loop = Loop(f"{namespace}/{name}", reconciler, self.session)

        async def run() -> None:
            await loop.run()
            if self._running[key][1] is loop:
                del self._running[key]

        # In the task group, a loop that dies ends the operator, and Kubernetes starts it again.
        self._running[key] = (uid, loop, self.tasks.create_task(run(), name=f"loop of {loop.label}"))

    async def check(self, **_: Any) -> int:
        for _uid, loop, _task in self._running.values():
            if time.monotonic() - loop.turned_at > WEDGED_SECONDS:
                raise kopf.PermanentError(f"The loop of {loop.label} is wedged")
        return len(self._running)

    async def stop(self, **_: Any) -> None:
        for _uid, _loop, task in self._running.values():
            task.cancel()


async def run(*, namespaces: Sequence[str], redis_image: str, health_url: str | None) -> None:
    await config.load_config()  # type: ignore[no-untyped-call]
    async with (
        ApiClient() as client,
        # With no limit on connections, timers that hang can't use them up.
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
    ):
        # kopf looks for the CRD only once, and would wait in silence without it.
        for namespace in namespaces or [""]:
            await Api(client, namespace).find(names.DELAYED_QUEUE, limit="1")
        async with asyncio.TaskGroup() as tasks:
            await kopf.operator(
                registry=_registry(Loops(client, session, tasks, redis_image)),
                settings=_settings(),
                standalone=True,
                clusterwide=not namespaces,
                namespaces=namespaces,
                liveness_endpoint=health_url,
            )


def _registry(loops: Loops) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry)(kopf.login_via_client)
    kopf.on.probe(id="resources", registry=registry)(loops.check)
    kopf.on.cleanup(registry=registry)(loops.stop)

    # `on.event` is the one kind of handler for which kopf writes neither a finalizer nor an annotation.
    async def notice(*, event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
        loops.notice(param, dict(event["object"]), deleted=event["type"] == "DELETED")

    for kind in names.WATCHED_KINDS:
        kopf.on.event(kind.api_version, kind.plural, id=kind.plural, param=kind, registry=registry)(notice)
    return registry


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # It would need cluster-wide rights.
    settings.posting.enabled = False
    settings.networking.connect_timeout = 10
    for kind in (*names.CHILD_KINDS, names.POD):
        settings.watching.label_selectors[kind.api_version, kind.plural] = names.NAME_LABEL
    return settings
