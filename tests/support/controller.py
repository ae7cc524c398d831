"""Builders for the inputs of the operator's pure functions."""

from rq_delayed_operator.manifests.platform import OwnImage, Platform
from rq_delayed_operator.names import POOL_LABEL
from rq_delayed_operator.scaling.fleet import Fleet, Pod
from rq_delayed_operator.snapshot.load import LOAD, Reading, horizons
from rq_delayed_operator.spec.resource import DelayedQueue

OWN_IMAGE = OwnImage("operator:2", "2.0", (("PATH", "/usr/local/bin"), ("PYTHONPATH", "")), "IfNotPresent")
PLATFORM = Platform(own_image=OWN_IMAGE)
"""As the chart gives it."""
ROLLING = {"strategy": {"type": "RollingUpdate"}}
"""For a pool that is one plain Deployment."""


def resource(**spec):
    metadata = {"name": "shop", "namespace": "prod", "uid": "uid-1", "generation": 1}
    return DelayedQueue.model_validate({"metadata": metadata, "spec": {"image": "shop:1", **spec}})


def fleet(replicas):
    """Ready pods named 0, 1, 2 and so on."""
    return Fleet(replicas, tuple(Pod(str(number)) for number in range(replicas)))


def process(pod, **fields):
    return {"name": f"{pod}-a", "pod": str(pod), "slots": 1, "running": 0, "busySeconds": 0, **fields}


def reading(spec, at=0, *, queues=None, workers=(), **fields):
    """Besides the fields of /load, a queue takes `due`: the seconds until each scheduled job falls due."""
    asked = horizons(spec)

    def queue(due=(), **counts):
        zeros = dict.fromkeys(["waiting", "running", "finished", "failed", "runSeconds"], 0)
        within = [sum(seconds <= horizon for seconds in due) for horizon in asked]
        return {**zeros, "scheduled": len(due), "dueWithin": within, **counts}

    loads = {name: queue(**(queues or {}).get(name, {})) for name in spec.served_queues}
    return Reading(
        at, asked, LOAD.validate_python({"time": at, "queues": loads, "workers": workers, **fields})
    )


def name_of(child):
    """Without the suffix of a pool's version."""
    name, labels = child["metadata"]["name"], child["metadata"]["labels"]
    return f"shop-worker-{labels[POOL_LABEL]}" if POOL_LABEL in labels else name
