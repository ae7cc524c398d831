"""Keeps a running Redis from being restarted by anything but an edit of its own settings.

Kubernetes restarts a pod whose template changes, and nobody expects that of Redis for a pool's edit or the
operator's upgrade. So a Redis that runs keeps its template, and gets today's when it next stops.
"""

import hashlib
import json

from rq_delayed_operator import names
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.redis import ManagedRedis
from rq_delayed_operator.spec.resource import DelayedQueue

SETTINGS_LABEL = f"{names.GROUP}/redis-settings"
"""On the StatefulSet, where it restarts nothing: a digest of the settings that its template was made from."""


def only_if_asked(
    wanted: Object, running: Object | None, resource: DelayedQueue, managed: ManagedRedis, platform: Platform
) -> Object:
    """The StatefulSet to apply. `running` is the live one, if a change would restart its pod."""
    # A change to the form of this list would restart every Redis at the upgrade.
    settings = [
        platform.redis_image,
        platform.security.fixes_user,
        [secret.name for secret in resource.spec.image_pull_secrets],
        managed.resources.requests or {},
        managed.resources.limits or {},
        managed.pod_template,
        *([] if platform.redis_has_shell else ["no shell"]),
    ]
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
    template = wanted["spec"]["template"]
    if running:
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
    spec, [container] = today["spec"], today["spec"]["containers"]
    ids = {key: spec["securityContext"].get(key) for key in ("runAsUser", "runAsGroup", "fsGroup")}
    settings = {key: container[key] for key in ("image", "resources")}
    replaced = {
        "imagePullSecrets": spec["imagePullSecrets"],
        "securityContext": merge(live["spec"].get("securityContext", {}), ids),
        "containers": [
            each | settings if each["name"] == "redis" else each for each in live["spec"]["containers"]
        ],
    }
    return live | {"spec": live["spec"] | replaced}
