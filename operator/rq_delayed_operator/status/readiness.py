"""Whether a resource's jobs run, and if they don't, the deepest cause."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import get_args

from rq_delayed_operator import names
from rq_delayed_operator.names import Object
from rq_delayed_operator.reasons import Problem, Routine
from rq_delayed_operator.rollout import report
from rq_delayed_operator.rollout.roles import Rollout
from rq_delayed_operator.snapshot import health
from rq_delayed_operator.snapshot.load import FailedReading, Reading
from rq_delayed_operator.snapshot.objects import (
    Observed,
    condition,
    is_ready,
    is_up_to_date,
    seconds_since,
    seconds_so,
)
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_operator.status import placement

SETTLING_SECONDS = 15
"""After a pod has become ready, its address and the next reading take this long at most."""
_FIRST_REPORT = Problem("Progressing", "Waiting for the timer's first report")


def obstacle(
    spec: Spec,
    observed: Observed,
    *,
    setbacks: Sequence[Problem],
    reading: Reading | FailedReading | None,
    rollouts: Mapping[str, Rollout],
    now: float,
) -> Problem | None:
    """`setbacks` are the steps of the pass that are yet to succeed."""
    doubts = (
        report.doubt(pool, rollout) for pool, rollout in rollouts.items() if isinstance(reading, Reading)
    )
    failures = (each for each in setbacks if each.reason not in get_args(Routine))
    if fault := next(chain(failures, filter(None, doubts), health.faults(observed)), None):
        if names.timer_name(observed.name) not in fault.message:
            return fault
        hint = placement.only_for_workers(spec, spec.timer.pod_template, "spec.timer", placement.IDENTITY)
        return Problem(fault.reason, fault.message.rstrip(".") + hint) if hint else fault
    if awaiting := next((each for each in setbacks if each.reason == "AwaitingRestore"), None):
        return next(
            (each for each in _services(spec, observed, now) if each.reason != "Progressing"), awaiting
        )
    if isinstance(reading, FailedReading):
        return _why_unread(spec, observed, reading, now)
    if reading and reading.load.memory.is_full:
        cure = "give it more memory, or delete failed jobs and shorten how long results are kept"
        return Problem("RedisFull", f"Redis is at its maxmemory, so it takes no new jobs: {cure}")
    # Once a spec has rolled out, pods that come and go are routine.
    if not _has_rolled_out(observed, rollouts):
        handovers = filter(None, (report.unfinished(pool, rollout) for pool, rollout in rollouts.items()))
        waits = chain(_services(spec, observed, now), setbacks, _pools(spec, observed, now), handovers)
        if waiting_for := next(waits, None if reading else _FIRST_REPORT):
            return waiting_for
    return next(_pools_out_of_work(spec, observed, reading, now), None) if reading else None


def how_it_runs(spec: Spec, observed: Observed, reading: Reading | FailedReading | None) -> Problem:
    """For a resource with no obstacle. Jobs that a person holds back are no fault, but are worth a word."""
    if isinstance(reading, Reading) and reading.load.suspended:
        return Problem("Suspended", "RQ is suspended, so no job starts until `rq resume`")
    words = ["The timer and the workers run this spec"]
    for pool in spec.workers:
        deployment = observed.deployment(pool.name)
        if pool.suspend:
            words.append(f"the pool {pool.name} is suspended")
        elif deployment and not (pool.autoscaling.enabled or deployment["spec"]["replicas"]):
            words.append(f"the pool {pool.name} has no replicas, and its autoscaling is off")
    for name, queue in reading.load.queues.items() if isinstance(reading, Reading) else ():
        if queue.flow and queue.flow.paused_by:
            words.append(f"the queue {name!r} is paused")
    return Problem("Running", "; ".join(words))


def _has_rolled_out(observed: Observed, rollouts: Mapping[str, Rollout]) -> bool:
    before, generation = condition(observed.resource, "Ready"), observed.resource["metadata"]["generation"]
    was_ready = before.get("status") == "True" and before["observedGeneration"] == generation
    # A pool's restart makes a new version, and no new generation.
    return was_ready and not any(
        pool["versions"][0]["name"] != rollouts[pool["name"]].wanted.name
        for pool in observed.resource["status"].get("pools", [])
        if pool.get("versions") and pool["name"] in rollouts
    )


def _why_unread(spec: Spec, observed: Observed, reading: FailedReading, now: float) -> Problem:
    """No pool is the cause: workers can't get ready without Redis."""
    if waiting_for := next(_services(spec, observed, now), None):
        return waiting_for
    silent = {"RedisUnavailable": "redis", "TimerUnreachable": "timer"}.get(reading.reason)
    if silent and any(seconds_so(pod, now) < SETTLING_SECONDS for pod in observed.live_pods(silent)):
        return _FIRST_REPORT
    return Problem(reading.reason, reading.message)


def _services(spec: Spec, observed: Observed, now: float) -> Iterator[Problem]:
    """Redis and the timer, if they have yet to run the current spec."""
    redis = observed.redis()
    if (managed := spec.redis.to_manage) and not is_rolled_out(redis, enough=1):
        hint = placement.only_for_workers(spec, managed.pod_template, "spec.redis.managed")
        yield wait_for("Redis", observed.live_pods("redis"), observed, now, if_unschedulable=hint)
    timer = observed.objects[names.DEPLOYMENT].get(names.timer_name(observed.name))
    if not is_rolled_out(timer, enough=spec.timer.replicas):
        hint = placement.only_for_workers(spec, spec.timer.pod_template, "spec.timer")
        yield wait_for("the timer", observed.live_pods("timer"), observed, now, if_unschedulable=hint)


def _pools(spec: Spec, observed: Observed, now: float) -> Iterator[Problem]:
    for pool in spec.workers:
        if not is_rolled_out(observed.deployment(pool.name), enough=max(1, pool.autoscaling.min_replicas)):
            yield wait_for(f"the pool {pool.name}", observed.live_pods("worker", pool.name), observed, now)


def _pools_out_of_work(spec: Spec, observed: Observed, reading: Reading, now: float) -> Iterator[Problem]:
    """Those that could run no job: they have no Deployment, or for a while no pod that works."""
    # After an outage, workers take a moment to find Redis again.
    can_tell = (
        reading.at - reading.unbroken_since >= health.OVERDUE_SECONDS
        or condition(observed.resource, "Ready").get("reason") == "WorkersMissing"
    )
    for pool in spec.workers:
        pods = observed.live_pods("worker", pool.name)
        ready = [pod for pod in pods if is_ready(pod)]
        if not (deployments := observed.deployments(pool.name)):
            yield Problem("Progressing", f"Waiting for the Deployment of the pool {pool.name}")
        elif not ready:
            if _seconds_unavailable(deployments, pods, now) >= health.OVERDUE_SECONDS:
                yield wait_for(f"the pool {pool.name}", pods, observed, now)
        elif (
            can_tell
            and any(seconds_so(pod, now) >= health.OVERDUE_SECONDS for pod in ready)
            and not reading.load.processes_on({pod["metadata"]["name"] for pod in pods})
        ):
            yield Problem(
                "WorkersMissing",
                f"The pods of the pool {pool.name} are ready, but the timer sees none of their workers: "
                "do its args, envFrom or podTemplate name another Redis or key prefix?",
            )


def _seconds_unavailable(deployments: Sequence[Object], pods: Sequence[Object], now: float) -> float:
    """Pods alone would not tell: there may be none, or each may be evicted and replaced while it is young."""
    states = (condition(each, "Available") for each in deployments if each["spec"]["replicas"])
    lacking = [
        seconds_since(each["lastTransitionTime"], now) for each in states if each.get("status") == "False"
    ]
    return max([0, *lacking, *(seconds_so(pod, now) for pod in pods)])


def is_rolled_out(workload: Object | None, *, enough: int) -> bool:
    return bool(
        workload
        and is_up_to_date(workload)
        and workload["status"].get("readyReplicas", 0) >= min(enough, workload["spec"]["replicas"])
    )


def wait_for(
    what: str, pods: Sequence[Object], observed: Observed, now: float, *, if_unschedulable: str = ""
) -> Problem:
    unready = [pod for pod in pods if not is_ready(pod)]
    for pod in unready:
        if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
            words = scheduled.get("message", "").partition(" preemption: ")[0].rstrip(".,")
            is_tainted = if_unschedulable and "taint" in words
            cure = (what == "Redis" and not is_tainted and placement.for_redis(words)) or if_unschedulable
            return Problem("Unschedulable", f"No node can run a pod of {what}: {words}{cure}")
    said = next(filter(None, (observed.warnings.get(pod["metadata"]["uid"]) for pod in unready)), None)
    cause = f": {said}" if said else ""
    if any(seconds_so(pod, now) >= names.START_SECONDS for pod in unready):
        return Problem("PodsNotReady", f"A pod of {what} is not ready after {names.START_SECONDS} s{cause}")
    return Problem("Progressing", f"Waiting for the pods of {what}{cause}")
