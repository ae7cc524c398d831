"""The operator's Prometheus metrics. Each scrape reads the loops, so a deleted resource leaves no series."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from rq_delayed_operator.control.loop import Loop

PREFIX = "rq_delayed_operator_"
RESOURCE = ["namespace", "delayedqueue"]


@dataclass(eq=False)
class Collector:
    loops: Iterable[Loop]
    leads: Callable[[], bool] = lambda: True

    def collect(self) -> Iterator[Metric]:
        def counter(name: str, description: str) -> CounterMetricFamily:
            return CounterMetricFamily(PREFIX + name, description, labels=RESOURCE)

        def gauge(name: str, description: str, label: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(PREFIX + name, description, labels=[*RESOURCE, label])

        leads = self.leads()
        yield GaugeMetricFamily(
            PREFIX + "leader", "1 if this operator leads, 0 if it stands by.", value=leads
        )
        if not leads:
            return  # The alert RQDelayedOperatorDown goes by the absence of `resources`.
        passes = counter("reconciles", "Passes over a resource.")
        errors = counter("reconcile_errors", "Passes that failed.")
        conditions = gauge("condition", "1 if a condition of the resource is true.", "type")
        desired = gauge("desired_replicas", "The replicas that a pool is heading for.", "pool")
        ready = gauge("ready_replicas", "A pool's pods that are ready.", "pool")
        for loop in self.loops:
            resource, status = [loop.namespace, loop.name], loop.reconciler.status
            passes.add_metric(resource, loop.passes)
            errors.add_metric(resource, loop.errors)
            for condition in status.conditions:
                conditions.add_metric([*resource, condition.type], condition.status == "True")
            for pool in status.pools:
                desired.add_metric([*resource, pool.name], pool.desired_replicas)
                ready.add_metric([*resource, pool.name], pool.ready_replicas)
        yield GaugeMetricFamily(PREFIX + "resources", "DelayedQueues served.", value=len(passes.samples))
        yield from (passes, errors, conditions, desired, ready)
