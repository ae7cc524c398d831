"""What in a valid spec may not do what its author thinks."""

import re
from collections.abc import Iterator

from rq_delayed_operator import mistakes, queue_report
from rq_delayed_operator.load import FailedReading, Load, Reading
from rq_delayed_operator.observed import Observed, has_old_pods
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.spec.disruption import Handover
from rq_delayed_operator.spec.resource import Spec


def find(
    spec: Spec, observed: Observed, reading: Reading | FailedReading | None, now: float
) -> list[Problem]:
    load = reading.load if isinstance(reading, Reading) else None
    ignored = _fields_that_pods_ignore(spec, observed, load) if load else ()
    of_rules = queue_report.warnings(spec, observed, load, now)
    return [*_doubtful_queues(spec), *_unused_limits(spec), *mistakes.doubts(spec), *of_rules, *ignored]


def _doubtful_queues(spec: Spec) -> Iterator[Problem]:
    """By the same rule as the worker's warning, which nobody sees while a pool has no pods."""
    for name in spec.served_queues:
        if separator := re.search(r"[,\s]", name):
            advice = "if you meant several, list them apart"
            yield Problem("QueueName", f"{name!r} is one queue, with {separator[0]!r} in its name: {advice}")


def _unused_limits(spec: Spec) -> Iterator[Problem]:
    for pool in spec.workers:
        if pool.strategy.type != "Handover" and pool.strategy.handover != Handover():
            message = f"The pool {pool.name} sets strategy.handover, which only `type: Handover` uses"
            yield Problem("NoHandover", message)


def _fields_that_pods_ignore(spec: Spec, observed: Observed, load: Load) -> Iterator[Problem]:
    for pool in spec.workers:
        deployment = observed.deployment(pool.name)
        if deployment is None or has_old_pods(deployment):
            continue
        pods = {pod["metadata"]["name"] for pod in observed.pods_of(deployment)}
        in_use = [
            ("strategy.handover.maxFailures", pool.trial_failures, "trial"),
            ("waitForCodeSeconds", pool.wait_for_code_seconds, "wait-for-code"),
            ("protectAfterSeconds", pool.protect_after_seconds, "trial"),  # They came in one release.
            ("failureTTLSeconds", pool.failure_ttl_seconds, "failure-ttl"),
        ]
        lacking = (name for name, value, feature in in_use if value and load.pods_lack(feature, pods))
        if fields := ", ".join(lacking):
            cure = "upgrade rq-delayed in the image, or turn them off"
            yield Problem("OldPods", f"The pods of the pool {pool.name} are too old for {fields}: {cure}")
