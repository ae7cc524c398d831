"""The managed Redis."""

from collections.abc import Sequence
from contextlib import suppress

from kubernetes.utils.quantity import parse_quantity

from rq_delayed_operator import names
from rq_delayed_operator.manifests import redis_commands, redis_restart, redis_stop
from rq_delayed_operator.manifests.common import USER_ID, child, labels, literal, pod_template, service
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.redis import ManagedRedis
from rq_delayed_operator.spec.resource import DelayedQueue

PORT = 6379

# A LimitRange or a webhook may set the memory limit after we have made the template, so the pod works out
# its own maxmemory. It is half the limit because rewriting the append-only file forks, which can double the
# memory in use. The container's `args` are left to the podTemplate, and come last so that they win.
_START = """exec redis-server --requirepass "$REDIS_PASSWORD" --appendonly yes --save "" \\
  --maxmemory-policy noeviction --maxmemory $((REDIS_MEMORY_LIMIT / 2)) --repl-diskless-sync-delay 0 "$@"
"""

# Redis opens its port before it loads its data, and answers PING with an error until it has.
_HAS_LOADED = '! command -v redis-cli || REDISCLI_AUTH="$REDIS_PASSWORD" redis-cli -e ping'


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
        # Redis makes its files writable by their owner alone, and the next pod may be given another user.
        "securityContext": {**group, "fsGroupChangePolicy": "Always"},
    }
    container = _container(name, managed, platform.redis_image)
    overrides = [
        redis_commands.mounted(resource, PORT),
        redis_stop.after_workers(resource),
        {} if platform.redis_has_shell else _without_shell(managed),
        managed.pod_template,
    ]
    template = pod_template(resource, selector, platform, container=container, spec=pod, overrides=overrides)
    spec = {
        "replicas": 1,
        "serviceName": name,
        # With the default policy, a pod that never becomes ready blocks the edit that would mend it.
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": selector},
        "template": template,
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    address = service(resource, name, selector, "redis", PORT)
    # A pod that is terminating counts as unready, but this one serves until the workers have drained.
    address["spec"]["publishNotReadyAddresses"] = True
    stateful_set = child(resource, names.STATEFUL_SET, name, selector, spec)
    children = [address, redis_restart.only_if_asked(stateful_set, running, resource, managed, platform)]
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


def _without_shell(managed: ManagedRedis) -> Object:
    """For a distroless image. It gets a maxmemory only from a limit that the spec names."""
    settings = {
        "requirepass": "$(REDIS_PASSWORD)",
        "appendonly": "yes",
        "save": "",
        "maxmemory-policy": "noeviction",
    }
    with suppress(ValueError, ArithmeticError, LookupError, TypeError):  # The status names a bad amount.
        limit = parse_quantity((managed.resources.limits or {})["memory"])  # type: ignore[no-untyped-call]
        settings["maxmemory"] = str(int(limit / 2))
    flags = [word for setting, value in settings.items() for word in (f"--{setting}", value)]
    container = {
        "name": "redis",
        "command": ["redis-server", *flags],
        "startupProbe": None,
        "lifecycle": None,
    }
    return {
        "metadata": {"annotations": {names.NO_SHELL_ANNOTATION: "true"}},
        "spec": {"containers": [container]},
    }


def _container(secret_name: str, managed: ManagedRedis, image: str) -> Object:
    sources = {
        "REDIS_PASSWORD": {"secretKeyRef": {"name": secret_name, "key": "password"}},
        # In bytes. For a container with no limit, the kubelet gives what the node can allocate.
        "REDIS_MEMORY_LIMIT": {"resourceFieldRef": {"resource": "limits.memory"}},
    }
    return {
        "name": "redis",
        "image": image,
        "command": ["sh", "-c", literal(_START), "sh"],
        "workingDir": "/data",
        "env": [{"name": name, "valueFrom": source} for name, source in sources.items()],
        "ports": [{"name": "redis", "containerPort": PORT}],
        # Not the readiness probe, which would start a process every 2 s for good. Killing a Redis that is
        # slow to load would only make it start over, so it gets a day.
        "startupProbe": {
            "exec": {"command": ["sh", "-c", _HAS_LOADED]},
            "periodSeconds": 1,
            "timeoutSeconds": 5,
            "failureThreshold": 86400,
        },
        "readinessProbe": {"tcpSocket": {"port": "redis"}, "periodSeconds": 2, "timeoutSeconds": 5},
        "resources": managed.resources.to_object(),
        "securityContext": {"readOnlyRootFilesystem": True},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
