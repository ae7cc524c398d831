"""The managed Redis."""

from rq_delayed_operator import names
from rq_delayed_operator.manifests import redis_commands, redis_restart, redis_sizes, redis_stop
from rq_delayed_operator.manifests.common import USER_ID, child, labels, literal, pod_template, service
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.manifests.redis_sizes import DISK_PER_BYTE, MEMORY_PER_BYTE, LiveRedis
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.quantity import amount_of
from rq_delayed_operator.spec.redis import ManagedRedis
from rq_delayed_operator.spec.resource import DelayedQueue

PORT = 6379

# The pod works out its own maxmemory: a webhook may set its memory, and only it sees the volume's real size.
# A rewrite that was killed has left its file. A small Redis must rewrite sooner than at Redis's own 64 MiB.
# The container's `args` are left to the podTemplate, and come last so that they win.
_START = f"""rm -f temp-rewriteaof-*
most=$((${{REDIS_MEMORY_REQUEST:-$REDIS_MEMORY_LIMIT}} / {MEMORY_PER_BYTE}))
if [ "$REDIS_MEMORY_REQUEST" ]; then
  room=$(df -Pk . | {{ read -r _ && read -r _ size _ && echo $((size * 1024 / {DISK_PER_BYTE})); }})
  [ "${{room:-$most}}" -ge $most ] || most=$room
fi
exec redis-server --requirepass "$REDIS_PASSWORD" --save "" --repl-diskless-sync-delay 0 \\
  --appendonly yes --appendfsync "${redis_restart.FSYNC_VARIABLE}" \\
  --auto-aof-rewrite-min-size $((most < 268435456 ? most / 4 : 67108864)) \\
  --maxmemory-policy noeviction --maxmemory $most "$@"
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
    resource: DelayedQueue, managed: ManagedRedis, platform: Platform, live: LiveRedis
) -> list[Object]:
    name = names.redis_name(resource.metadata.name)
    selector = names.selector(resource.metadata.name, "redis")
    group = {"fsGroup": USER_ID} if platform.security.fixes_user else {}
    pod = {
        "automountServiceAccountToken": False,
        # Redis makes its files writable by their owner alone, and the next pod may be given another user.
        "securityContext": {**group, "fsGroupChangePolicy": "Always"},
    }
    container = _container(name, managed, platform.redis_image, live)
    overrides = [
        redis_commands.mounted(resource, PORT),
        redis_stop.after_workers(resource),
        {} if platform.redis_has_shell else _without_shell(managed, live),
        managed.pod_template,
    ]
    template = pod_template(resource, selector, platform, container=container, spec=pod, overrides=overrides)
    spec = {
        "replicas": 1,
        "serviceName": name,
        # With the default policy, a pod that never becomes ready blocks the edit that would mend it.
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": selector},
        "template": redis_sizes.with_memory(template) if live.is_sized_by_request else template,
        "volumeClaimTemplates": [redis_sizes.claim_template(managed, live)],
    }
    address = service(resource, name, selector, "redis", PORT)
    # A pod that is terminating counts as unready, but this one serves until the workers have drained.
    address["spec"]["publishNotReadyAddresses"] = True
    # So that it is there for that drain however the resource is deleted, with no need for the operator.
    del address["metadata"]["ownerReferences"]
    stateful_set = child(resource, names.STATEFUL_SET, name, selector, spec)
    return [address, redis_restart.only_if_asked(stateful_set, live, resource, managed, platform)]


def _without_shell(managed: ManagedRedis, live: LiveRedis) -> Object:
    """For a distroless image. Its maxmemory follows from the spec alone."""
    if live.is_sized_by_request:
        volume = amount_of(redis_sizes.storage(managed, live))
        most = min(redis_sizes.memory(managed) // MEMORY_PER_BYTE, volume // DISK_PER_BYTE)
    else:
        most = amount_of((redis_sizes.resources(managed, live).limits or {}).get("memory")) // MEMORY_PER_BYTE
    settings = {
        "requirepass": "$(REDIS_PASSWORD)",
        "appendonly": "yes",
        "appendfsync": redis_restart.fsync_of(managed),
        "save": "",
        "maxmemory-policy": "noeviction",
        "maxmemory": str(most),
    }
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


def _container(secret_name: str, managed: ManagedRedis, image: str, live: LiveRedis) -> Object:
    sources = {
        "REDIS_PASSWORD": {"secretKeyRef": {"name": secret_name, "key": "password"}},
        # In bytes. For a container with no limit, the kubelet gives what the node can allocate.
        "REDIS_MEMORY_LIMIT": {"resourceFieldRef": {"resource": "limits.memory"}},
    }
    if live.is_sized_by_request:
        sources["REDIS_MEMORY_REQUEST"] = {"resourceFieldRef": {"resource": "requests.memory"}}
    fsync = {"name": redis_restart.FSYNC_VARIABLE, "value": redis_restart.fsync_of(managed)}
    return {
        "name": "redis",
        "image": image,
        "command": ["sh", "-c", literal(_START), "sh"],
        "workingDir": "/data",
        "env": [*({"name": name, "valueFrom": source} for name, source in sources.items()), fsync],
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
        "resources": redis_sizes.resources(managed, live).to_object(),
        "securityContext": {"readOnlyRootFilesystem": True},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
