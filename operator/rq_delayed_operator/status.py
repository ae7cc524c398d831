"""A resource's status, as a pure function of what one pass saw and did."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from itertools import chain

from rq_delayed_operator import health, spec_warnings
from rq_delayed_operator.load import FailedReading, Reading
from rq_delayed_operator.manifests.schedules import select
from rq_delayed_operator.observed import Observed, Problem, condition
from rq_delayed_operator.rollout import report
from rq_delayed_operator.rollout.plan import Plan
from rq_delayed_operator.scaling.decision import Decision
from rq_delayed_operator.scaling.fleet import Fleet
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_operator.spec.status import Condition, JobCounts, PoolStatus, ScheduleStatus, Status

MAX_MESSAGE_LENGTH = 1000


def compute(
    spec: Spec | None,
    observed: Observed,
    *,
    refusals: Sequence[Problem],
    reading: Reading | FailedReading | None,
    pools: Mapping[str, tuple[Fleet, Decision]],
    rollouts: Mapping[str, Plan] = {},
    now: datetime,
) -> Status:
    """`refusals` are what only a person can mend. Without a `spec`, the first says why there is none."""
    generation = observed.resource["metadata"]["generation"]

    def make(type_: str, holds: bool, cause: Problem) -> Condition:
        before = condition(observed.resource, type_)
        unchanged = before.get("status") == str(holds)
        return Condition(
            type=type_,
            status="True" if holds else "False",
            reason=cause.reason,
            message=fit_to_show(cause.message),
            observed_generation=generation,
            last_transition_time=before["lastTransitionTime"] if unchanged else f"{now:%Y-%m-%dT%H:%M:%SZ}",
        )

    failures = (report.failure(pool, plan) for pool, plan in rollouts.items())
    refusals = [*refusals, *filter(None, failures)]

    # Reconciling and Stalled are there only while they are true, as kstatus has it.
    if refusals or spec is None:
        cause = _all_of(refusals)
        conditions = [make("Ready", False, cause), make("Stalled", True, cause)]
    elif obstacle := _obstacle(spec, observed, reading, rollouts):
        conditions = [make("Ready", False, obstacle), make("Reconciling", True, obstacle)]
    else:
        conditions = [make("Ready", True, Problem("Running", "The timer and the workers run this spec"))]

    if isinstance(reading, FailedReading):
        conditions.append(make("LoadAvailable", False, Problem(reading.reason, reading.message)))
    elif reading:
        conditions.append(make("LoadAvailable", True, Problem("Read", "The timer reports the load")))
        if warnings := reading.load.warnings:
            cause = Problem(warnings[0].reason, "; ".join(warning.message for warning in warnings))
            conditions.append(make("RedisWarning", True, cause))

    schedules = _schedules(spec, reading) if spec else []
    if problems := [f"{each.name}: {each.problem}" for each in schedules if each.problem]:
        conditions.append(make("BadSchedule", True, Problem("NotFiring", "; ".join(problems))))

    if spec and (doubts := spec_warnings.find(spec, observed, reading)):
        conditions.append(make("SpecWarning", True, _all_of(doubts)))

    queues = {pool.name: pool.queues for pool in spec.workers} if spec else {}
    return Status(
        observed_generation=generation,
        conditions=conditions,
        schedules=schedules,
        pods=sum(fleet.ready for fleet, _ in pools.values()),
        pools=[
            PoolStatus(
                name=name,
                replicas=fleet.replicas,
                ready_replicas=fleet.ready,
                retiring_replicas=fleet.retiring,
                desired_replicas=decision.replicas,
                reason=decision.reason,
                versions=report.versions(rollouts[name]) if name in rollouts else None,
                **_job_counts(reading, queues[name]),
            )
            for name, (fleet, decision) in pools.items()
        ],
        **_job_counts(reading, spec.queues if spec else []),
    )


def gist(
    refusals: Sequence[Problem],
    reading: Reading | FailedReading | None,
    pools: Mapping[str, tuple[Fleet, Decision]],
    rollouts: Mapping[str, Plan],
) -> object:
    """Cheap beside `compute`. While this and the objects stay the same, a status changes only in load."""
    said: object = reading
    if isinstance(reading, Reading):
        said = (
            reading.load.warnings,
            [(s.name, s.problem, s.warning) for s in reading.load.schedules],
            {process.pod for process in reading.load.workers if process.features == []},
        )
    return refusals, said, [(fleet, decision.replicas) for fleet, decision in pools.values()], rollouts


def differs_only_in_load(one: Status, other: Status) -> bool:
    """Whether two differ in nothing but the figures that move with every job."""
    moving = dict.fromkeys(JobCounts.model_fields, True)
    runs = {"last_run", "last_job_id", "next_run", "skipped"}
    exclude = {**moving, "pools": {"__all__": {*moving, "reason"}}, "schedules": {"__all__": runs}}
    return one.model_dump(exclude=exclude) == other.model_dump(exclude=exclude)  # type: ignore[arg-type]


def _all_of(problems: Sequence[Problem]) -> Problem:
    return Problem(problems[0].reason, "; ".join(problem.message for problem in problems))


def _obstacle(
    spec: Spec, observed: Observed, reading: Reading | FailedReading | None, rollouts: Mapping[str, Plan]
) -> Problem | None:
    """What keeps the resource from being ready, if anything does."""
    for pool, plan in rollouts.items():
        if isinstance(reading, Reading) and (doubt := report.doubt(pool, plan)):
            return doubt
    if fault := next(health.faults(observed), None):
        return fault
    before = condition(observed.resource, "Ready")
    # Once a spec has rolled out, pods that come and go are routine.
    rolled_out = (
        before.get("status") == "True"
        and before["observedGeneration"] == observed.resource["metadata"]["generation"]
    )
    handovers = filter(None, (report.unfinished(pool, plan) for pool, plan in rollouts.items()))
    waiting_for = None if rolled_out else next(chain(health.unfinished(spec, observed), handovers), None)
    if isinstance(reading, FailedReading):
        # Workers can't get ready without Redis, so the timer's word on it is the better cause.
        better = waiting_for and (
            waiting_for.reason == "Unschedulable" or reading.reason != "RedisUnavailable"
        )
        return waiting_for if better else Problem(reading.reason, reading.message)
    if reading is None and not rolled_out:
        return waiting_for or Problem("Progressing", "Waiting for the timer's first report")
    return waiting_for


def _schedules(spec: Spec, reading: Reading | FailedReading | None) -> list[ScheduleStatus]:
    reports = reading.load.schedules if isinstance(reading, Reading) else []
    known = {each.name: ScheduleStatus(**vars(each)) for each in reports}
    known |= {name: ScheduleStatus(name=name, problem=why) for name, why in select(spec).problems.items()}
    return [known.get(each.name, ScheduleStatus(name=each.name)) for each in spec.schedules]


def _job_counts(reading: Reading | FailedReading | None, queues: Collection[str]) -> dict[str, int]:
    if not isinstance(reading, Reading):
        return {}
    loads = [load for name, load in reading.load.queues.items() if name in queues]
    return {count: sum(getattr(load, count) for load in loads) for count in JobCounts.model_fields}


def fit_to_show(message: str) -> str:
    """A message may quote a container's last words, and those a URL."""
    return re.sub(r"(://[^\s:/@]*:)\S*@", r"\1***@", message[: 10 * MAX_MESSAGE_LENGTH])[:MAX_MESSAGE_LENGTH]
