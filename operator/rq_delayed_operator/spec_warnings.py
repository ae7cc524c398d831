"""What in a valid spec may not do what its author thinks."""

import re
from collections.abc import Iterator

from rq_delayed_operator import mistakes, queue_report
from rq_delayed_operator.load import FailedReading, Reading
from rq_delayed_operator.observed import Observed
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.spec.disruption import Handover
from rq_delayed_operator.spec.resource import Spec


def find(
    spec: Spec, observed: Observed, reading: Reading | FailedReading | None, now: float
) -> list[Problem]:
    load = reading.load if isinstance(reading, Reading) else None
    of_rules = queue_report.warnings(spec, observed, load, now)
    return [*_doubtful_queues(spec), *_unused_limits(spec), *mistakes.doubts(spec), *of_rules]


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
