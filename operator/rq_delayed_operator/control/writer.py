"""Makes a plan's writes, and keeps the observed objects up to date with their answers."""

import logging
import secrets
from dataclasses import dataclass, field
from http import HTTPStatus

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.control.events import Announcer
from rq_delayed_operator.control.steps import Obstructed
from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.names import Kind, Object
from rq_delayed_operator.plan import children
from rq_delayed_operator.plan.snapshot import Answer
from rq_delayed_operator.plan.writes import (
    Annotate,
    AnnotateTemplate,
    Apply,
    Delete,
    GrowVolume,
    MakeSecret,
    Resize,
    RestoreTemplate,
    SetStatus,
    Write,
)
from rq_delayed_operator.snapshot.objects import Observed
from rq_delayed_operator.spec.status import Status

log = logging.getLogger(__name__)


@dataclass
class Writer:
    api: Api
    observed: Observed
    uid: str
    announcer: Announcer
    answers: list[Answer] = field(default_factory=list)
    new_secrets: list[Object] = field(default_factory=list)

    async def write(self, write: Write) -> None:
        api, objects = self.api, self.observed.objects
        match write:
            case Apply():
                await self._apply(write)
            case RestoreTemplate(kind, name, template):
                restore = {"op": "replace", "path": "/spec/template", "value": template}
                self._keep(kind, await api.edit(kind, name, [restore]))
            case Annotate(kind, name, annotations, if_unchanged):
                metadata = {
                    "annotations": annotations,
                    **(_unchanged(objects[kind][name]) if if_unchanged else {}),
                }
                self._keep(kind, await api.patch(kind, name, {"metadata": metadata}))
            case AnnotateTemplate(kind, name, annotations):
                patch = {"spec": {"template": {"metadata": {"annotations": annotations}}}}
                self._keep(kind, await api.patch(kind, name, patch))
            case Resize(name, replicas):
                self._keep(names.DEPLOYMENT, await self._resize(objects[names.DEPLOYMENT][name], replicas))
            case Delete(kind, name):
                await api.delete(kind, objects[kind][name])
                del objects[kind][name]
                self.observed.revision += 1
                self._log(f"deleted {kind.name} {name}")
            case MakeSecret(with_password):
                await self._create_if_absent(with_password(secrets.token_hex(24)))
            case GrowVolume(size):
                growth = {"spec": {"resources": {"requests": {"storage": size}}}}
                name = names.claim_name(self.observed.name)
                self.observed.claim = await api.patch(names.VOLUME_CLAIM, name, growth)
                self.observed.revision += 1
                self._log(f"asked for {size} in the claim {name}")
            case SetStatus(status):
                await self._set_status(status)
            case Notice():
                self.announcer.tell(write)

    def _keep(self, kind: Kind, obj: Object) -> None:
        objects, name = self.observed.objects[kind], obj["metadata"]["name"]
        if name not in objects or _unchanged(objects[name]) != _unchanged(obj):
            self.observed.revision += 1
        objects[name] = obj

    def _log(self, message: str) -> None:
        log.info("%s/%s: %s", self.api.namespace, self.observed.name, message)

    async def _apply(self, write: Apply) -> None:
        kind, manifest = write.kind, write.manifest
        # Children are found by their labels, which one may have lost, and a stranger never had.
        if live := write.live or await self.api.get(kind, manifest["metadata"]["name"]):
            if problem := children.obstacle(manifest, live, name=self.observed.name, uid=self.uid):
                raise Obstructed(problem)
            result = await self.api.apply(kind, children.as_update(manifest, live), force=True)
        else:
            # Unforced, so that it fails if someone has just taken the name.
            result = await self.api.apply(kind, manifest, force=False)
            self._log(f"created {children.title(manifest)}")
        self._keep(kind, result)
        self.answers.append(Answer(Apply(kind, manifest, live), result))

    async def _resize(self, deployment: Object, replicas: int) -> Object:
        """Only from the count that was looked at, so a late write of a deposed operator does nothing."""
        metadata = deployment["metadata"]
        if replicas < deployment["spec"]["replicas"]:
            # Going down is safe only for the very state that was looked at.
            patch = {"metadata": _unchanged(deployment), "spec": {"replicas": replicas}}
            return await self.api.patch(names.DEPLOYMENT, metadata["name"], patch)
        # Going up must not wait for a status that changes with each pod that starts.
        operations = [
            {"op": "test", "path": "/metadata/generation", "value": metadata["generation"]},
            {"op": "replace", "path": "/spec/replicas", "value": replicas},
        ]
        try:
            return await self.api.edit(names.DEPLOYMENT, metadata["name"], operations)
        except ApiError as error:  # A test that fails is answered like a policy's refusal.
            live = await self.api.get(names.DEPLOYMENT, metadata["name"])
            if live and live["metadata"]["generation"] != metadata["generation"]:
                raise ApiError(HTTPStatus.CONFLICT, "the Deployment has changed") from error
            raise

    async def _create_if_absent(self, secret: Object) -> None:
        try:
            self.new_secrets.append((await self.api.create(names.SECRET, secret))["metadata"])
            self.observed.revision += 1
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    async def _set_status(self, status: Status) -> None:
        name, known = self.observed.name, self.observed.resource
        metadata = {"name": name, "uid": self.uid}
        body = {**names.DELAYED_QUEUE.header, "metadata": metadata, "status": status.to_object()}
        written = await self.api.apply(names.DELAYED_QUEUE, body, force=True, subresource="status")
        # One that has been edited meanwhile is left to the watch, for which it is then still news.
        is_edited = _asked_for(written) != _asked_for(known)
        stored = known | {"status": written["status"]} if is_edited else written
        self.observed.objects[names.DELAYED_QUEUE][name] = stored


def _asked_for(resource: Object) -> object:
    return resource["metadata"]["generation"], names.annotations(resource)


def _unchanged(obj: Object) -> Object:
    return {"resourceVersion": obj["metadata"]["resourceVersion"]}
