"""Keeps a running Redis from being restarted by anything but an edit of its own settings.

Kubernetes restarts a pod whose template changes, and nobody expects that of Redis for a pool's edit or the
operator's upgrade. So a Redis that runs keeps its template, and gets today's when it next stops.
"""

import hashlib
import json

from rq_delayed_operator import names
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.manifests.redis_sizes import LiveRedis, resources
from rq_delayed_operator.names import Object
from rq_delayed_operator.snapshot.objects import container, variable
from rq_delayed_operator.spec.redis import ManagedRedis
from rq_delayed_operator.spec.resource import DelayedQueue

SETTINGS_LABEL = f"{names.GROUP}/redis-settings"
"""On the StatefulSet, where it restarts nothing: a digest of the settings that its template was made from."""
FSYNC_VARIABLE = "REDIS_APPENDFSYNC"


def fsync_of(managed: ManagedRedis) -> str:
    """In Redis's own word."""
    return "everysec" if managed.fsync == "EverySecond" else "always"


def lacks_fsync(redis: Object, managed: ManagedRedis) -> bool:
    """Whether this container syncs in another way than the spec says. A podTemplate is left to win."""
    in_force = variable(redis, FSYNC_VARIABLE) or "everysec"
    return in_force != fsync_of(managed) and "appendfsync" not in str(managed.pod_template).lower()


def only_if_asked(
    wanted: Object, live: LiveRedis, resource: DelayedQueue, managed: ManagedRedis, platform: Platform
) -> Object:
    """The StatefulSet to apply."""
    amounts = resources(managed, live)
    # A change to the form of this list would restart every Redis at the upgrade.
    settings = [
        platform.redis_image,
        platform.security.fixes_user,
        [secret.name for secret in resource.spec.image_pull_secrets],
        amounts.requests or {},
        amounts.limits or {},
        managed.pod_template,
        *([] if platform.redis_has_shell else ["no shell"]),
    ]
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
    template = wanted["spec"]["template"]
    running = live.stateful_set if live.is_running else None
    if running and not (managed.fsync and lacks_fsync(container(running, "redis"), managed)):
        made_from = running["metadata"]["labels"].get(SETTINGS_LABEL)
        if made_from == digest:
            template = running["spec"]["template"]
        elif made_from is None and not managed.pod_template:
            template = _with_settings_of(template, running["spec"]["template"])
    labelled: Object = merge(wanted, {"metadata": {"labels": {SETTINGS_LABEL: digest}}})
    return labelled | {"spec": wanted["spec"] | {"template": template}}


def _with_settings_of(today: Object, live: Object) -> Object:
    """For a StatefulSet that was stored without a digest. Only the API server can tell whether 0.5 is the
    `500m` that it stored, so it is given the settings again, and restarts Redis if they differ."""
    spec, [redis] = today["spec"], today["spec"]["containers"]
    ids = {key: spec["securityContext"].get(key) for key in ("runAsUser", "runAsGroup", "fsGroup")}
    settings = {key: redis[key] for key in ("image", "resources")}
    replaced = {
        "imagePullSecrets": spec["imagePullSecrets"],
        "securityContext": merge(live["spec"].get("securityContext", {}), ids),
        "containers": [
            each | settings if each["name"] == "redis" else each for each in live["spec"]["containers"]
        ],
    }
    return live | {"spec": live["spec"] | replaced}
