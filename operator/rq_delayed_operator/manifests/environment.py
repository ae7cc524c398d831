"""The settings that workers, timers and the console share, as environment variables and volumes."""

from collections.abc import Mapping, Sequence
from urllib.parse import quote

from rq_delayed_operator import names
from rq_delayed_operator.manifests.common import literal
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.base import SecretKey
from rq_delayed_operator.spec.environment import EnvVar, Variable
from rq_delayed_operator.spec.resource import DelayedQueue

CA_DIRECTORY = "/etc/rq-delayed/redis-ca"
CA_FILE = "ca.crt"

Setting = str | int | SecretKey | Object | None
"""Text, a key of a Secret, a `valueFrom`, or nothing to set."""


def variables(
    resource: DelayedQueue, own: Mapping[Variable, Setting], pool_env: Sequence[EnvVar] = ()
) -> list[Object]:
    """Ours come first, so that the user's can refer to them."""
    settings = {
        **_connection(resource),
        Variable.SERIALIZER: resource.spec.serializer,
        Variable.PORT: names.HTTP_PORT,
        Variable.RESOURCE: f"{resource.metadata.namespace}/{resource.metadata.name}",
        **own,
    }
    ours = {name.value: _source(value) for name, value in settings.items() if value is not None}
    # A pool's field wins over `env`: the API server refuses a name that is listed twice.
    given = {variable.name: variable for variable in (*resource.spec.env, *pool_env)}
    theirs = [variable.to_object() for name, variable in given.items() if name not in ours]
    return [{"name": name, **source} for name, source in ours.items()] + theirs


def ca_volume(resource: DelayedQueue, container: str) -> Object:
    """The part of a pod template that mounts Redis's CA, if there is one."""
    if not (ca := resource.spec.redis.ca_secret_ref):
        return {}
    secret = {"secretName": ca.name, "items": [{"key": ca.key, "path": CA_FILE}]}
    mount = {"name": "redis-ca", "mountPath": CA_DIRECTORY, "readOnly": True}
    return {
        "spec": {
            "volumes": [{"name": "redis-ca", "secret": secret}],
            "containers": [{"name": container, "volumeMounts": [mount]}],
        }
    }


def _connection(resource: DelayedQueue) -> dict[Variable, Setting]:
    redis = resource.spec.redis
    settings: dict[Variable, Setting] = {
        Variable.REDIS_URL: redis.url or redis.url_secret_ref,
        Variable.KEY_PREFIX: redis.key_prefix,
        Variable.REDIS_PASSWORD: redis.password_secret_ref,
        Variable.REDIS_CA_FILE: f"{CA_DIRECTORY}/{CA_FILE}" if redis.ca_secret_ref else None,
    }
    if redis.to_manage:
        settings[Variable.REDIS_URL] = SecretKey(name=names.redis_name(resource.metadata.name), key="url")
    if sentinel := redis.sentinel:
        scheme = "rediss" if sentinel.tls or redis.ca_secret_ref else "redis"
        user = f"{quote(sentinel.username, safe='')}@" if sentinel.username else ""
        settings |= {
            # The sentinels name the host; the URL gives the rest.
            Variable.REDIS_URL: f"{scheme}://{user}sentinel/{sentinel.database}",
            Variable.SENTINELS: " ".join(sentinel.addresses),
            Variable.SENTINEL_MASTER: sentinel.master_name,
            Variable.SENTINEL_PASSWORD: sentinel.password_secret_ref,
        }
    return settings


def _source(value: Setting) -> Object:
    if isinstance(value, SecretKey):
        return {"valueFrom": {"secretKeyRef": value.to_object()}}
    return {"valueFrom": value} if isinstance(value, dict) else {"value": literal(value)}
