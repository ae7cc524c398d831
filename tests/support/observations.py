"""A resource's objects as the operator would observe them, for the tests of its pure functions."""

from datetime import UTC, datetime, timedelta

from rq_delayed_operator import manifests, names
from rq_delayed_operator.snapshot.objects import Observed
from rq_delayed_operator.status import summary
from support.controller import PLATFORM

NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


def ago(seconds):
    return f"{NOON - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def rolled_out(resource):
    """Every child as its manifest has it, and its controller content. There are no pods."""
    observed = Observed(resource.metadata.name, wanted=manifests.pool_deployments(resource, PLATFORM))
    observed.objects[names.DELAYED_QUEUE][observed.name] = {"metadata": {"generation": 1}, "status": {}}
    kinds = {kind.name: kind for kind in names.CHILD_KINDS}
    for child in manifests.children(resource, PLATFORM):
        name = child["metadata"]["name"]
        child["metadata"] |= {"generation": 1, "uid": f"{child['kind']}/{name}", "resourceVersion": "1"}
        child["metadata"]["creationTimestamp"] = ago(3600)
        observed.objects[kinds[child["kind"]]][name] = child
        if "replicas" in child["spec"]:
            set_pods(child, child["spec"]["replicas"])
    return observed


def set_pods(workload, replicas, *, ready=None, updated=None):
    workload["spec"]["replicas"] = replicas
    workload["status"] = {
        "observedGeneration": 1,
        "replicas": replicas,
        "readyReplicas": replicas if ready is None else ready,
        "updatedReplicas": replicas if updated is None else updated,
    }


def add_pod(observed, component="worker", *, ready=False, since=0, node="node-1", name=None, **container):
    """`since` is the seconds before noon at which it was made, and became ready or not."""
    name, pool = name or f"{component}-1", "default" if component == "worker" else None
    conditions = [
        {"type": "Ready", "status": str(ready), "lastTransitionTime": ago(since)},
        {"type": "PodScheduled", "status": str(bool(node)), "message": "Insufficient cpu"},
    ]
    state = {"name": component, "image": "shop:1", "ready": ready, "restartCount": 0, **container}
    observed.objects[names.POD][name] = {
        "metadata": {
            "name": name,
            "uid": name,
            "labels": names.selector(observed.name, component, pool),
            "ownerReferences": [{"name": f"{observed.wanted_name(pool) if pool else component}-abc"}],
            "creationTimestamp": ago(since),
        },
        "spec": {"nodeName": node, "containers": [{"name": component}]},
        "status": {"conditions": conditions, "containerStatuses": [state]},
    }
    return observed.objects[names.POD][name]


def report(observed, spec, reading, problems=(), now=NOON, console_problems=()):
    """Computes the status, stores it as a pass would, and returns it."""
    found = summary.Findings(spec, problems, reading, console_problems=console_problems)
    computed = summary.compute(found, observed, now)
    observed.resource["status"] = computed.to_object()
    return computed


def conditions(computed):
    return {each.type: (each.status, each.reason) for each in computed.conditions}
