"""The operator's Prometheus metrics. Each scrape reads the loops, so a deleted resource leaves no series."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from prometheus_client.core import Metric

from rq_delayed_operator.control.loop import Loop
from rq_delayed_protocol.metrics import Declaration

PREFIX = "rq_delayed_operator_"
RESOURCE = ["namespace", "delayedqueue"]
METRICS = {
    "leader": Declaration("gauge", [], "1 if this operator does the work, and 0 if it stands by."),
    "resources": Declaration("gauge", [], "The DelayedQueue resources that the operator serves."),
    "reconciles": Declaration(
        "counter",
        RESOURCE,
        "How often the operator has reconciled the resource, which it does about once a second.",
    ),
    "reconcile_errors": Declaration("counter", RESOURCE, "How often reconciling the resource has failed."),
    "condition": Declaration("gauge", [*RESOURCE, "type"], "1 if this condition of the resource is true."),
    "desired_replicas": Declaration(
        "gauge", [*RESOURCE, "pool"], "How many pods the operator wants the pool to have."
    ),
    "ready_replicas": Declaration("gauge", [*RESOURCE, "pool"], "How many of the pool's pods are ready."),
}


@dataclass(eq=False)
class Collector:
    loops: Iterable[Loop]
    leads: Callable[[], bool] = lambda: True

    def collect(self) -> Iterator[Metric]:
        families = {name: declared.family(PREFIX + name) for name, declared in METRICS.items()}
        leads = self.leads()
        families["leader"].add_metric([], leads)
        if not leads:  # The alert RQDelayedOperatorDown goes by the absence of `resources`.
            yield families["leader"]
            return
        for loop in self.loops:
            resource, status = [loop.namespace, loop.name], loop.reconciler.status
            families["reconciles"].add_metric(resource, loop.passes)
            families["reconcile_errors"].add_metric(resource, loop.errors)
            for condition in status.conditions:
                families["condition"].add_metric([*resource, condition.type], condition.status == "True")
            for pool in status.pools:
                families["desired_replicas"].add_metric([*resource, pool.name], pool.desired_replicas)
                families["ready_replicas"].add_metric([*resource, pool.name], pool.ready_replicas)
        families["resources"].add_metric([], len(families["reconciles"].samples))
        yield from families.values()
