"""Keeps a pool from taking up a queue before a timer has copied that queue's rules to Redis.

Redis may hold a backlog already, and a worker would run it at full speed. Rules stay in Redis once they are
there, so only the Deployment that first gives a pool the queue has to wait, and a pool that has no pods.
"""

from collections.abc import Sequence

from rq_delayed_operator import names
from rq_delayed_operator.manifests.common import literal
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.rollout.queue_rules import are_in_force, flow_of, timer_has_rules, timer_has_settled
from rq_delayed_operator.snapshot.load import FailedReading, Reading
from rq_delayed_operator.snapshot.objects import Observed, container
from rq_delayed_operator.spec.mistakes import Mistake
from rq_delayed_operator.spec.pool import Pool
from rq_delayed_operator.spec.resource import Spec


def waits(
    spec: Spec, observed: Observed, reading: Reading | FailedReading | None, now: float
) -> list[Mistake]:
    """Each holds back a pool's Deployment as a mistake in the spec does, but ends by itself."""
    load = reading.load if isinstance(reading, Reading) else None
    missing = [rules.name for rules in spec.queues if not are_in_force(rules, flow_of(rules.name, load))]
    found = []
    for pool in spec.workers:
        # Rules that can't be read count as missing, but a timer that is down must not keep a pool at zero.
        wakes = _has_no_pods(pool, observed) and (load or not timer_has_rules(spec, observed))
        new = [
            name for name in missing if name in pool.queues and (wakes or not _serves(pool, name, observed))
        ]
        if new and _is_worth_waiting(new, spec, observed, reading, now):
            message = f"The pool {pool.name} waits for the timer to put the rules of {new[0]!r} in force"
            selector = names.selector(observed.name, "worker", pool.name)
            found.append(Mistake(selector, Problem("Progressing", message)))
    return found


def keeps_at_zero(pool: Pool, observed: Observed, waits: Sequence[Mistake]) -> bool:
    selector = names.selector(observed.name, "worker", pool.name)
    return _has_no_pods(pool, observed) and any(wait.selector == selector for wait in waits)


def _has_no_pods(pool: Pool, observed: Observed) -> bool:
    return not any(each["spec"]["replicas"] for each in observed.deployments(pool.name))


def _serves(pool: Pool, queue: str, observed: Observed) -> bool:
    commands = (container(each, "worker").get("args", []) for each in observed.deployments(pool.name))
    return any("--" in args and literal(queue) in args[args.index("--") :] for args in commands)


def _is_worth_waiting(
    queues: list[str], spec: Spec, observed: Observed, reading: Reading | FailedReading | None, now: float
) -> bool:
    if reading is None or not timer_has_settled(spec, observed, now):
        return True
    if isinstance(reading, FailedReading):
        # A timer that only the operator can't read has copied them all the same.
        return reading.reason == "RedisUnavailable"
    # Where another resource has set other rules first, those hold.
    return not all(flow_of(name, reading.load).has_rules for name in queues)
