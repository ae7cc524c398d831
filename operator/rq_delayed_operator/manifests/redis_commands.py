"""Puts the commands `backup`, `restore` and `suspend` into the managed Redis's container.

They run there, under `kubectl exec`, because that container has Redis's own programs and the password. They
travel as annotations of the pod, mounted as files: a ConfigMap would need rights that the operator lacks.
"""

from importlib.resources import files

from rq_delayed_operator import names
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.resource import DelayedQueue

DIRECTORY = "/rq-delayed"

_SCRIPTS = {
    file.name: file.read_text()
    for file in sorted(files(__package__).joinpath("redis_scripts").iterdir(), key=lambda file: file.name)
}


def mounted(resource: DelayedQueue, port: int) -> Object:
    """The part of Redis's pod template that holds them, and what they need to know."""
    annotation = {name: f"scripts.{names.GROUP}/{name}" for name in _SCRIPTS}
    items = [
        {"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['{annotation[name]}']"}}
        for name in _SCRIPTS
    ]
    settings = {
        "REDIS_PORT": str(port),
        "RQ_KEY_PREFIX": resource.spec.redis.key_prefix,
        "RQ_DELAYED_RESOURCE": f"{resource.metadata.namespace}/{resource.metadata.name}",
    }
    container = {
        "name": "redis",
        "env": [{"name": name, "value": value} for name, value in settings.items()],
        "volumeMounts": [{"name": "rq-delayed", "mountPath": DIRECTORY, "readOnly": True}],
    }
    return {
        "metadata": {"annotations": {annotation[name]: text for name, text in _SCRIPTS.items()}},
        "spec": {
            "containers": [container],
            "volumes": [{"name": "rq-delayed", "downwardAPI": {"items": items, "defaultMode": 0o555}}],
        },
    }
