"""Brings a resource's children in line with their manifests. Each child is a step of its own."""

import asyncio
import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

from rq_delayed_operator import manifests, names
from rq_delayed_operator.changes import children
from rq_delayed_operator.changes.children import Applied, Change, title
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.control.events import Announcer
from rq_delayed_operator.control.steps import Obstructed, Steps
from rq_delayed_operator.manifests import console, redis
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.mistakes import Mistake
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.observed import Observed
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.spec.resource import DelayedQueue

log = logging.getLogger(__name__)

KINDS = {kind.name: kind for kind in names.CHILD_KINDS}


@dataclass
class Children:
    api: Api
    observed: Observed
    platform: Platform
    steps: Steps
    announcer: Announcer
    console_steps: Steps
    """Apart from the others, whose failures make the resource unready."""
    _applied: dict[str, Applied] = field(default_factory=dict)
    """By title."""

    async def sync(self, resource: DelayedQueue, mistakes: Sequence[Mistake], *, timer_image: str) -> None:
        wanted = manifests.children(
            resource,
            self.platform,
            worker_pods=self.observed.pods("worker"),
            live_deployments=self.observed.objects[names.DEPLOYMENT],
            timer_image=timer_image,
            running_redis=self.observed.running_redis(),
        )
        if children.lacks_secret(resource, self.observed):
            with self.steps.confine(f"Making Secret {names.redis_name(self.observed.name)}") as is_due:
                if is_due:
                    await self._create_secret(redis.secret(resource, secrets.token_hex(24)))
        pools = [each for each in wanted if names.POOL_LABEL in each["metadata"]["labels"]]
        consoles = [each for each in wanted if names.is_console(each)]
        for manifest in wanted[: len(wanted) - len(pools) - len(consoles)]:
            await self._step(resource, manifest, mistakes)
        await asyncio.gather(*(self._step(resource, manifest, mistakes) for manifest in pools))
        for manifest in consoles:
            await self._step(resource, manifest, mistakes)
        if consoles and children.may_lack_token(self.observed):
            await self._create_token(resource)
        for kind, live in children.surplus(wanted, self.observed):
            with self.steps.confine(f"Deleting {title(live, kind)}") as is_due:
                if is_due:
                    await self.api.delete(kind, live)
                    del self.observed.objects[kind][live["metadata"]["name"]]
                    log.info("%s: deleted %s", self.steps.label, title(live, kind))
        titles = {title(manifest, KINDS[manifest["kind"]]) for manifest in wanted}
        self._applied = {what: applied for what, applied in self._applied.items() if what in titles}

    async def _step(self, resource: DelayedQueue, manifest: Object, mistakes: Sequence[Mistake]) -> None:
        kind = KINDS[manifest["kind"]]
        steps = self.console_steps if names.is_console(manifest) else self.steps
        with steps.confine(f"{title(manifest, kind)} (from {children.source(manifest)})") as is_due:
            if is_due and not children.is_held_back(manifest, mistakes):
                await self._apply(resource, kind, manifest)

    async def _apply(self, resource: DelayedQueue, kind: Kind, manifest: Object) -> None:
        name, what = manifest["metadata"]["name"], title(manifest, kind)
        live = self.observed.objects[kind].get(name) or await self.api.get(kind, name)
        last = self._applied.get(what)
        match children.change(resource, manifest, live, last):
            case Change.NONE:
                return
            case Change.WAIT:
                raise Obstructed(Problem("Progressing", f"Waiting for the old {what} to go"))
            case Change.CLASH:
                raise Obstructed(Problem("NameClash", f"{what} exists and belongs to something else"))
            case Change.CREATE:
                # Unforced, so that it fails if someone has just taken the name.
                result = await self.api.apply(kind, manifest, force=False)
                log.info("%s: created %s", self.steps.label, what)
            case Change.UPDATE:
                assert live
                result = await self.api.apply(kind, children.as_update(manifest, live), force=True)
                if template := children.template_to_restore(live, Applied.of(manifest, result), last):
                    restore = {"op": "replace", "path": "/spec/template", "value": template}
                    result = await self.api.edit(kind, name, [restore])
        self.observed.objects[kind][name] = result
        self._applied[what] = Applied.of(manifest, result)
        if notice := children.news(what, live, self._applied[what], last):
            self.announcer.tell(notice)

    async def _create_token(self, resource: DelayedQueue) -> None:
        name = names.console_name(self.observed.name)
        with self.console_steps.confine(f"Making Secret {name}") as is_due:
            if is_due:
                owner = self.observed.objects[names.DEPLOYMENT][name]
                await self._create_if_absent(console.secret(resource, owner, secrets.token_hex(24)))

    async def _create_if_absent(self, secret: Object) -> Object | None:
        try:
            return await self.api.create(names.SECRET, secret)
        except ApiError as error:
            if error.status == HTTPStatus.CONFLICT:
                return None
            raise

    async def _create_secret(self, manifest: Object) -> None:
        if not (created := await self._create_if_absent(manifest)):
            return
        # Whatever already runs has the password of a Secret that was deleted.
        annotations = {f"{names.GROUP}/redis-secret": created["metadata"]["uid"]}
        restart = {"spec": {"template": {"metadata": {"annotations": annotations}}}}
        for kind in (names.STATEFUL_SET, names.DEPLOYMENT):
            for name in self.observed.objects[kind]:
                self.observed.objects[kind][name] = await self.api.patch(kind, name, restart)
