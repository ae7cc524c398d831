"""What in a valid spec may not do what its author thinks."""

import re
from collections.abc import Iterator

from rq_delayed_operator import names
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.snapshot.load import FailedReading, Reading
from rq_delayed_operator.snapshot.objects import Observed
from rq_delayed_operator.spec import mistakes
from rq_delayed_operator.spec.disruption import Handover
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_operator.status import queue_report

# The operator counts on what it has set these to. It does reckon with the flags that size a pod.
_CURES_BY_FLAG = {
    "--grace-period": "set terminationGracePeriodSeconds",
    "--trial-failures": "set strategy.handover.maxFailures",
    **dict.fromkeys(["--url", "-u", "--sentinel"], "set spec.redis"),
    **dict.fromkeys(
        ["--port", "--pool", "--pod", "--resource", "--code-version", "--retire-file", "--verdict-file"],
        "leave it out",
    ),
}


def find(
    spec: Spec, observed: Observed, reading: Reading | FailedReading | None, now: float
) -> list[Problem]:
    load = reading.load if isinstance(reading, Reading) else None
    of_rules = queue_report.warnings(spec, observed, load, now)
    return [
        *_doubtful_queues(spec),
        *_unused_limits(spec),
        *_overriding_flags(spec),
        *_unknown_pools(spec, observed),
        *mistakes.doubts(spec),
        *of_rules,
    ]


def _doubtful_queues(spec: Spec) -> Iterator[Problem]:
    """By the same rule as the worker's warning, which nobody sees while a pool has no pods."""
    for name in spec.served_queues:
        if separator := re.search(r"[,\s]", name):
            advice = "if you meant several, list them apart"
            yield Problem("QueueName", f"{name!r} is one queue, with {separator[0]!r} in its name: {advice}")


def _unused_limits(spec: Spec) -> Iterator[Problem]:
    for pool in spec.workers:
        if not pool.hands_over and pool.strategy.handover != Handover():
            message = f"The pool {pool.name} sets strategy.handover, which only `type: Handover` uses"
            yield Problem("NoHandover", message)


def _overriding_flags(spec: Spec) -> Iterator[Problem]:
    for pool in spec.workers:
        for flag in sorted(pool.flags.keys() & _CURES_BY_FLAG.keys()):
            said = f"The args of the pool {pool.name} have {flag}, which the operator sets and counts on"
            yield Problem("OverridingFlag", f"{said}: {_CURES_BY_FLAG[flag]}")


def _unknown_pools(spec: Spec, observed: Observed) -> Iterator[Problem]:
    known = [names.RESTART_ANNOTATION + pool.name for pool in spec.workers]
    for key in names.annotations(observed.resource):
        if key.startswith(names.RESTART_ANNOTATION) and key not in known:
            pools = ", ".join(pool.name for pool in spec.workers)
            cure = f"The pools are: {pools}. Remove it with `kubectl annotate dq {observed.name} {key}-`"
            yield Problem("UnknownPool", f"The annotation {key} names no pool, and restarts none. {cure}")
