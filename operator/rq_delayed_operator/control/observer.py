"""Reads a resource's objects from the API server.

A watch only says which kinds to read again. A scale-down rests on what is read, so a cache that may lag, such
as kopf's indexes, would not do.
"""

import asyncio
import time
from collections.abc import Awaitable
from typing import TypeVar

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.control.beat import Beat
from rq_delayed_operator.control.steps import Gone
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.snapshot import health
from rq_delayed_operator.snapshot.objects import Observed, is_owned

T = TypeVar("T")

RESYNC_SECONDS = 60
"""Everything is read again this often, because a watch can miss a deletion."""
WARNINGS_SECONDS, WARNINGS_OBJECTS = 10, 2
"""How often Events are read, and for how many objects: each list walks all those of the namespace."""


class Observer:
    def __init__(self, api: Api, observed: Observed, uid: str) -> None:
        self._api, self._observed, self._uid = api, observed, uid
        self.stale: set[Kind] = set(names.WATCHED_KINDS)
        """The kinds to read again."""
        self._resync, self._warnings = Beat(), Beat()

    async def observe(self) -> None:
        if self._resync.has_come(RESYNC_SECONDS):
            self.stale.update(names.WATCHED_KINDS)
        if any(
            names.RETIRE_ANNOTATION in names.annotations(pod) for pod in self._observed.live_pods("worker")
        ):
            self.stale.add(names.POD)  # Too much rests on them to trust a watch that may lag.
        if self.stale:
            await self._read_objects()
        if self._warnings.has_come(WARNINGS_SECONDS):
            await self._read_warnings()

    async def _read_objects(self) -> None:
        api, observed, name = self._api, self._observed, self._observed.name
        kinds = list(self.stale - {names.DELAYED_QUEUE})
        finds = (api.find(kind, labelSelector=f"{names.NAME_LABEL}={name}") for kind in kinds)
        lists = await asyncio.gather(*finds, return_exceptions=True)
        # The resource is always read, and last: no child is made again for one that has just been deleted.
        resource = await api.get(names.DELAYED_QUEUE, name)
        if resource is None or resource["metadata"]["uid"] != self._uid or names.is_terminating(resource):
            raise Gone
        observed.objects[names.DELAYED_QUEUE][name] = resource
        observed.revision += 1
        for kind, found in zip(kinds, lists, strict=True):
            if isinstance(found, BaseException):
                raise found
            observed.objects[kind] = {
                obj["metadata"]["name"]: obj
                for obj in found
                if kind is names.POD or is_owned(obj, name=name, uid=self._uid)
            }
        if self.stale.issuperset(names.WATCHED_KINDS):
            observed.limit_ranges = await _if_allowed(api.find(names.LIMIT_RANGE), [])
        if self.stale & {names.STATEFUL_SET, names.DELAYED_QUEUE}:
            # One that can't be read may hold data, for which a new Redis's sizes would be too small.
            unknown: Object = {"metadata": {}}
            observed.claim = await _if_allowed(api.get(names.VOLUME_CLAIM, names.claim_name(name)), unknown)
        self.stale.clear()

    async def _read_warnings(self) -> None:
        stuck = health.unexplained(self._observed, time.time())[:WARNINGS_OBJECTS]
        warnings = {uid: await self._last_warning(uid) for uid in (obj["metadata"]["uid"] for obj in stuck)}
        if warnings != self._observed.warnings:
            self._observed.warnings = warnings
            self._observed.revision += 1

    async def _last_warning(self, uid: str) -> str:
        try:
            events = await self._api.find(names.EVENT, fieldSelector=f"type=Warning,involvedObject.uid={uid}")
        except ApiError:  # It is only a detail of the message.
            return ""
        return health.last_warning(events)


async def _if_allowed(request: Awaitable[T], otherwise: T) -> T:
    """A Role that was written by hand may not allow it."""
    try:
        return await request
    except ApiError as error:
        if error.is_refusal:
            return otherwise
        raise
