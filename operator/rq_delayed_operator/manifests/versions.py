"""Gives a pool's pods their version, and under Handover a Deployment of their own."""

import hashlib
import json
from collections.abc import Mapping

from rq_delayed_operator import names
from rq_delayed_operator.manifests.merge import merge
from rq_delayed_operator.names import Object
from rq_delayed_operator.spec.pool import Pool
from rq_delayed_operator.spec.resource import DelayedQueue


def versioned(resource: DelayedQueue, pool: Pool, deployment: Object, live: Mapping[str, Object]) -> Object:
    """`live` are the resource's Deployments, by name."""
    version = _digest(deployment["spec"]["template"])[:7]
    own: Object = {}
    if pool.strategy.type == "Handover":
        name = f"{deployment['metadata']['name']}-{version}"
        # A template that is applied again, after its Deployment has gone, gets a new trial.
        version += "-" + _digest([resource.metadata.uid, resource.metadata.generation])[:4]
        if name in live:
            version = live[name]["spec"]["selector"]["matchLabels"].get(names.VERSION_LABEL, version)
        own = {
            "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": {names.VERSION_LABEL: version}}},
        }
    label = {"spec": {"template": {"metadata": {"labels": {names.VERSION_LABEL: version}}}}}
    labelled: Object = merge(merge(deployment, own), label)
    return labelled


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
