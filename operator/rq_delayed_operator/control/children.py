"""Brings a resource's children in line with their manifests."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

from rq_delayed_operator import health, manifests, names
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.manifests import redis
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.observed import Observed, Problem, is_owned
from rq_delayed_operator.spec.resource import DelayedQueue

log = logging.getLogger(__name__)

KINDS = {kind.name: kind for kind in names.CHILD_KINDS}


@dataclass
class Children:
    api: Api
    observed: Observed
    platform: Platform
    _applied: dict[tuple[Kind, str], tuple[Object, Object]] = field(default_factory=dict)
    """Each child's last manifest, and what the API server made of it with its defaults."""

    async def sync(self, resource: DelayedQueue, *, timer_image: str) -> list[Problem]:
        """Returns what the API server or another owner stands in the way of. The rest is done."""
        try:
            wanted = manifests.children(
                resource,
                self.platform,
                worker_pods=self.observed.pods("worker"),
                live_deployments=self.observed.objects[names.DEPLOYMENT],
                timer_image=timer_image,
                running_redis=self.observed.running_redis(),
            )
        except ValueError as error:
            return [Problem("InvalidSpec", str(error))]
        refusals = []
        secret = [redis.secret(resource, secrets.token_hex(24))] if self._lacks_secret(resource) else []
        for manifest in secret + wanted:
            what = f"{manifest['kind']} {manifest['metadata']['name']}"
            try:
                if manifest["kind"] == names.SECRET.name:
                    await self._create_secret(manifest)
                elif not await self._apply(resource, manifest):
                    refusals.append(Problem("NameClash", f"{what} exists and belongs to something else"))
            except ApiError as error:
                if not error.is_refusal:
                    raise
                refusals.append(Problem("Rejected", f"{what} was rejected: {error}"))
        await self._prune(wanted)
        return refusals

    async def _apply(self, resource: DelayedQueue, manifest: Object) -> bool:
        """False if the name is taken by an object that is not ours."""
        kind, name = KINDS[manifest["kind"]], manifest["metadata"]["name"]
        live = self.observed.objects[kind].get(name) or await self.api.get(kind, name)
        if live is None:
            # Unforced, so that it fails if someone has just taken the name.
            applied = await self.api.apply(kind, manifest, force=False)
            log.info("%s/%s: created %s %s", self.api.namespace, self.observed.name, kind.name, name)
        elif not is_owned(live, name=resource.metadata.name, uid=resource.metadata.uid):
            return _is_being_collected(live, resource)
        elif names.is_terminating(live) or self._applied.get((kind, name)) == (
            _essence(manifest),
            _essence(live),
        ):
            return True
        else:
            current = {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}}
            if _is_pool(manifest):
                # Leaving the replicas out would reset them to one.
                current["spec"] = {"replicas": live["spec"]["replicas"]}
            applied = await self.api.apply(kind, merge(manifest, current), force=True)
        self.observed.objects[kind][name] = applied
        self._applied[kind, name] = (_essence(manifest), _essence(applied))
        return True

    async def _prune(self, wanted: Sequence[Object]) -> None:
        keep = {(manifest["kind"], manifest["metadata"]["name"]) for manifest in wanted}
        # The scaler deletes a pool's older versions, once their jobs have ended.
        older = (each for pool in self.observed.wanted for each in self.observed.deployments(pool))
        keep |= {(names.DEPLOYMENT.name, each["metadata"]["name"]) for each in older}
        for kind in names.CHILD_KINDS:
            for name, live in list(self.observed.objects[kind].items()):
                if (kind.name, name) not in keep and not names.is_terminating(live):
                    await self.api.delete(kind, live)
                    del self.observed.objects[kind][name]
                    log.info("%s/%s: deleted %s %s", self.api.namespace, self.observed.name, kind.name, name)
        self._applied = {key: value for key, value in self._applied.items() if (key[0].name, key[1]) in keep}

    def _lacks_secret(self, resource: DelayedQueue) -> bool:
        """The operator can't read Secrets, so it goes by the signs: no Redis yet, or a pod that misses it."""
        name = names.redis_name(resource.metadata.name)
        return resource.spec.redis.to_manage is not None and (
            name not in self.observed.objects[names.STATEFUL_SET]
            or any(f'secret "{name}" not found' in fault.message for fault in health.faults(self.observed))
        )

    async def _create_secret(self, manifest: Object) -> None:
        try:
            created = await self.api.create(names.SECRET, manifest)
        except ApiError as error:
            if error.status == HTTPStatus.CONFLICT:
                return
            raise
        # Whatever already runs has the password of a Secret that was deleted.
        annotations = {f"{names.GROUP}/redis-secret": created["metadata"]["uid"]}
        restart = {"spec": {"template": {"metadata": {"annotations": annotations}}}}
        for kind in (names.STATEFUL_SET, names.DEPLOYMENT):
            for name in self.observed.objects[kind]:
                self.observed.objects[kind][name] = await self.api.patch(kind, name, restart)


def _is_pool(obj: Object) -> bool:
    return "replicas" in obj["spec"] and names.has_labels(obj, {names.COMPONENT_LABEL: "worker"})


def _is_being_collected(obj: Object, resource: DelayedQueue) -> bool:
    """A child of an earlier resource of this name is about to go, which is no clash."""
    return any(
        (owner["kind"], owner["name"]) == (names.DELAYED_QUEUE.name, resource.metadata.name)
        for owner in obj["metadata"].get("ownerReferences", [])
    )


def _essence(obj: Object) -> Object:
    """The parts whose change calls for an apply. A pool's replicas are the scaler's business."""
    metadata = obj["metadata"]
    return {
        "uid": metadata.get("uid"),
        "labels": metadata.get("labels"),
        "owners": metadata.get("ownerReferences"),
        "spec": obj["spec"] | ({"replicas": None} if _is_pool(obj) else {}),
    }
