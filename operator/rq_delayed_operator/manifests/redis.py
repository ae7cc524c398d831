"""The managed Redis."""

from collections.abc import Sequence

from kubernetes.utils.quantity import parse_quantity

from rq_delayed_operator import names
from rq_delayed_operator.manifests import redis_stop
from rq_delayed_operator.manifests.common import USER_ID, child, labels, pod_template, service
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.redis import ManagedRedis
from rq_delayed_operator.spec.resource import DelayedQueue

PORT = 6379


def secret(resource: DelayedQueue, password: str) -> Object:
    """It has no owner: like the volume, it outlives the resource."""
    name, namespace = names.redis_name(resource.metadata.name), resource.metadata.namespace
    return {
        **names.SECRET.header,
        "metadata": {
            "name": name,
            "namespace": namespace,
            "labels": labels(names.selector(resource.metadata.name, "redis")),
        },
        "stringData": {"password": password, "url": f"redis://:{password}@{name}.{namespace}.svc:{PORT}/0"},
    }


def managed_redis(
    resource: DelayedQueue,
    managed: ManagedRedis,
    platform: Platform,
    *,
    worker_pods: Sequence[Object],
    running: Object | None,
) -> list[Object]:
    name = names.redis_name(resource.metadata.name)
    selector = names.selector(resource.metadata.name, "redis")
    claim: Object = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": managed.storage}},
    }
    if managed.storage_class_name:
        claim["storageClassName"] = managed.storage_class_name
    group = {"fsGroup": USER_ID} if platform.security.fixes_user else {}
    pod = {
        "automountServiceAccountToken": False,
        "securityContext": {**group, "fsGroupChangePolicy": "OnRootMismatch"},
    }
    container = _container(name, managed, platform.redis_image)
    template = pod_template(resource, selector, platform, container=container, spec=pod)
    spec = {
        "replicas": 1,
        "serviceName": name,
        # With the default policy, a pod that never becomes ready blocks the edit that would mend it.
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": selector},
        "template": redis_stop.after_workers(template, resource, running),
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    address = service(resource, name, selector, "redis", PORT)
    # A pod that is terminating counts as unready, but this one serves until the workers have drained.
    address["spec"]["publishNotReadyAddresses"] = True
    children = [address, child(resource, names.STATEFUL_SET, name, selector, spec)]
    # The garbage collector keeps an object until its last owner is gone. So when the resource is deleted,
    # Redis stays until the last worker has drained, with no finalizer and no need for the operator.
    for obj in children:
        obj["metadata"]["ownerReferences"] += _references(worker_pods)
    return children


def service_for_drain(deleted: Object, worker_pods: Sequence[Object]) -> Object:
    """Redis's Service again, at the address that clients may have cached, for as long as these pods last."""
    metadata = {key: deleted["metadata"][key] for key in ("name", "namespace", "labels")}
    owned = metadata | {"ownerReferences": _references(worker_pods)}
    return {**names.SERVICE.header, "metadata": owned, "spec": deleted["spec"]}


def _references(pods: Sequence[Object]) -> list[Object]:
    return [
        {**names.POD.header, "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]} for pod in pods
    ]


def _container(secret_name: str, managed: ManagedRedis, image: str) -> Object:
    settings = {
        "requirepass": "$(REDIS_PASSWORD)",
        "dir": "/data",
        "appendonly": "yes",
        "save": "",
        "maxmemory-policy": "noeviction",
    }
    if limit := (managed.resources.limits or {}).get("memory"):
        # Rewriting the append-only file forks, which can double the memory in use.
        settings["maxmemory"] = str(int(parse_quantity(limit) / 2))  # type: ignore[no-untyped-call]
    return {
        "name": "redis",
        "image": image,
        "command": ["redis-server"],
        "args": [word for setting, value in settings.items() for word in (f"--{setting}", value)],
        "env": [
            {
                "name": "REDIS_PASSWORD",
                "valueFrom": {"secretKeyRef": {"name": secret_name, "key": "password"}},
            }
        ],
        "ports": [{"name": "redis", "containerPort": PORT}],
        "readinessProbe": {"tcpSocket": {"port": "redis"}, "periodSeconds": 2, "timeoutSeconds": 5},
        "resources": managed.resources.to_object(),
        "securityContext": {"readOnlyRootFilesystem": True},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
