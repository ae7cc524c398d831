"""Keeps the managed Redis reachable while the workers of a resource that is deleted in the foreground drain.

Such a deletion takes all the children at once, whoever else owns them. Redis's pod stays, by its preStop
hook. Its Service could stay only by a finalizer, which would hang without the operator, so it is made again.
"""

import logging

import aiohttp

from rq_delayed_operator import names
from rq_delayed_operator.control.api import Api, ApiError
from rq_delayed_operator.manifests import redis
from rq_delayed_operator.names import Kind, Object

log = logging.getLogger(__name__)


def is_redis_service(kind: Kind, obj: Object) -> bool:
    return kind is names.SERVICE and names.has_labels(obj, {names.COMPONENT_LABEL: "redis"})


async def bring_back(api: Api, service: Object) -> None:
    """Takes a Service that has just gone. If the garbage collector takes it again, this is called again."""
    name = service["metadata"]["labels"].get(names.NAME_LABEL, "")
    if service["metadata"]["name"] != names.redis_name(name):
        return
    selector = ",".join(f"{label}={value}" for label, value in names.selector(name, "worker").items())
    try:
        resource = await api.get(names.DELAYED_QUEUE, name)
        if resource is None or "foregroundDeletion" not in resource["metadata"].get("finalizers", []):
            return
        if workers := await api.find(names.POD, labelSelector=selector):
            await api.create(names.SERVICE, redis.service_for_drain(service, workers))
            log.info("%s/%s: keeping Redis's Service until the workers have drained", api.namespace, name)
    except (ApiError, aiohttp.ClientError, TimeoutError) as error:
        log.warning("%s/%s: draining workers can't connect to Redis anew: %r", api.namespace, name, error)
