"""A resource's status, as a pure function of what one pass has seen and decided."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, get_args

from rq_delayed_operator.manifests.schedules import select
from rq_delayed_operator.reasons import Problem, Routine
from rq_delayed_operator.rollout import report
from rq_delayed_operator.rollout.roles import Rollout
from rq_delayed_operator.scaling.decision import Decision
from rq_delayed_operator.scaling.fleet import Fleet
from rq_delayed_operator.snapshot import health
from rq_delayed_operator.snapshot.load import FailedReading, Load, Reading
from rq_delayed_operator.snapshot.objects import Observed, condition
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_operator.spec.status import (
    Concern,
    Condition,
    JobCounts,
    PoolStatus,
    ScheduleStatus,
    Status,
    UnservedQueue,
)
from rq_delayed_operator.status import console_report, queue_report, readiness, redis_report, spec_warnings

MAX_MESSAGE_LENGTH = 1000


@dataclass(frozen=True)
class Findings:
    """What a pass has learned, beside the objects that it observed."""

    spec: Spec | None
    """Without one, the first problem says why."""
    problems: Sequence[Problem] = ()
    """Mistakes in the spec, and the steps that did not succeed."""
    reading: Reading | FailedReading | None = None
    pools: Mapping[str, tuple[Fleet, Decision]] = field(default_factory=dict)
    rollouts: Mapping[str, Rollout] = field(default_factory=dict)
    console_problems: Sequence[Problem] = ()
    """Like `problems`, but these leave the resource ready."""
    side_problems: Sequence[Problem] = ()
    """The same, of steps that neither jobs nor the console need now."""

    @property
    def gist(self) -> object:
        """Cheap beside `compute`. While this and the objects stay, only load and time move a status."""
        said: object = self.reading
        if isinstance(self.reading, Reading):
            load = self.reading.load
            said = (
                load.suspended,
                load.memory.is_full,
                load.memory.limit,
                redis_report.memory_to_suggest(load.memory),
                load.warnings,
                load.concerns is not None and _concerns(load),
                queue_report.gist(load),
                [queue.name for queue in load.unserved],
                [(s.name, s.problem, s.warning) for s in load.schedules],
            )
        sizes = [(fleet, decision.replicas) for fleet, decision in self.pools.values()]
        return self.problems, self.console_problems, self.side_problems, said, sizes, self.rollouts


def compute(found: Findings, observed: Observed, now: datetime) -> Status:
    spec, reading, generation = found.spec, found.reading, observed.resource["metadata"]["generation"]

    def make(type_: str, holds: bool, reason: str, message: str) -> Condition:
        before = condition(observed.resource, type_)
        unchanged = before.get("status") == str(holds)
        return Condition(
            type=type_,
            status="True" if holds else "False",
            reason=reason,
            message=fit_to_show(message),
            observed_generation=generation,
            last_transition_time=before["lastTransitionTime"] if unchanged else _timestamp(now),
        )

    schedules = _schedules(spec, reading) if spec else []
    of_readiness = _readiness(found, observed, now.timestamp())
    conditions = [
        make(type_, holds, cause.reason, cause.message)
        for type_, holds, cause in (
            *of_readiness,
            *_other_conditions(found, observed, schedules, now.timestamp()),
        )
    ]
    load = reading.load if isinstance(reading, Reading) else None
    if load and (warnings := load.warnings):  # Their reasons are the timer's.
        message = "; ".join(warning.message for warning in warnings)
        conditions.append(make("RedisWarning", True, warnings[0].reason, message))
    if verdict := _health(load, *of_readiness[0][1:]):
        conditions.append(make("Healthy", *verdict))

    pools = {pool.name: pool for pool in spec.workers} if spec else {}
    queues = load.queues.values() if load else ()
    return Status(
        observed_generation=generation,
        conditions=conditions,
        concerns=(_concerns(load) if load else None) or None,
        queues=(queue_report.statuses(load) if load else None) or None,
        schedules=schedules,
        stored_schedules=sum(queue.stored_schedules for queue in queues) or None,
        runs_missed=sum(queue.runs_missed for queue in queues) or None,
        pods=sum(fleet.ready for fleet, _ in found.pools.values()),
        pools=[
            PoolStatus(
                name=name,
                strategy=pools[name].strategy_type,
                replicas=fleet.replicas,
                ready_replicas=fleet.ready,
                retiring_replicas=fleet.retiring,
                desired_replicas=decision.replicas,
                reason=decision.reason,
                versions=report.versions(found.rollouts[name]) if name in found.rollouts else None,
                **_job_counts(reading, pools[name].queues),
            )
            for name, (fleet, decision) in found.pools.items()
        ],
        unserved_queues=[
            UnservedQueue(name=each.name, waiting=each.waiting, scheduled=each.scheduled)
            for each in (load.unserved if load else ())
        ]
        or None,
        **_job_counts(reading, spec.served_queues if spec else []),
    )


def differs_only_in_load(one: Status, other: Status) -> bool:
    """Whether two differ in nothing but the figures that move with every job."""
    moving = dict.fromkeys(
        [*JobCounts.model_fields, "unserved_queues", "stored_schedules", "runs_missed"], True
    )
    runs = {"last_run", "last_job_id", "last_outcome", "next_run", "skipped", "missed"}
    exclude = {**moving, "pools": {"__all__": {*moving, "reason"}}, "schedules": {"__all__": runs}}
    exclude["queues"] = {"__all__": {"waiting", "held_by", "held_until"}}
    return one.model_dump(exclude=exclude) == other.model_dump(exclude=exclude)  # type: ignore[arg-type]


def _readiness(found: Findings, observed: Observed, now: float) -> list[tuple[str, bool, Problem]]:
    """Reconciling and Stalled are there only while they are true, as kstatus has it."""
    failures = filter(None, (report.failure(pool, rollout) for pool, rollout in found.rollouts.items()))
    stalls = [each for each in (*found.problems, *failures, *health.pauses(observed)) if each.stalls]
    if stalls:
        return [("Ready", False, _all_of(stalls)), ("Stalled", True, _all_of(stalls))]
    if found.spec is None:
        obstacle: Problem | None = found.problems[0]
    else:
        obstacle = readiness.obstacle(
            found.spec,
            observed,
            setbacks=found.problems,
            reading=found.reading,
            rollouts=found.rollouts,
            now=now,
        )
    if obstacle:
        return [("Ready", False, obstacle), ("Reconciling", True, obstacle)]
    assert found.spec
    return [("Ready", True, readiness.how_it_runs(found.spec, observed, found.reading))]


def _other_conditions(
    found: Findings, observed: Observed, schedules: Sequence[ScheduleStatus], now: float
) -> Iterator[tuple[str, bool, Problem]]:
    reading = found.reading
    if isinstance(reading, FailedReading):
        yield "LoadAvailable", False, Problem(reading.reason, reading.message)
    elif reading:
        yield "LoadAvailable", True, Problem("Read", "The timer reports the load")
        if unserved := ", ".join(sorted(repr(queue.name) for queue in reading.load.unserved)):
            yield (
                "UnservedQueues",
                True,
                Problem("NoPool", f"Jobs wait in queues that no pool lists: {unserved}"),
            )
    if problems := [f"{each.name}: {each.problem}" for each in schedules if each.problem]:
        yield "BadSchedule", True, Problem("NotFiring", "; ".join(problems))
    if not found.spec:
        return
    if doubts := [*spec_warnings.find(found.spec, observed, reading, now), *found.side_problems]:
        yield "SpecWarning", True, _all_of(doubts)
    memory = reading.load.memory if isinstance(reading, Reading) else None
    if lacks := redis_report.warnings(found.spec, observed, memory):
        yield "ManagedRedisWarning", True, _all_of(lacks)
    if found.spec.console_to_run:
        obstacle = console_report.obstacle(found.spec, observed, found.console_problems, now)
        yield "ConsoleReady", not obstacle, obstacle or console_report.how_it_serves(found.spec, observed)


def _health(load: Load | None, is_ready: bool, readiness: Problem) -> tuple[bool, str, str] | None:
    """The timer's verdict, and else what keeps the resource from being ready. None while nobody can tell."""
    if load and load.concerns:
        return False, load.concerns[0].code, " ".join(each.message for each in load.concerns)
    if not is_ready and readiness.reason not in get_args(Routine):
        return False, readiness.reason, readiness.message
    return (
        (True, "NoConcerns", "No problem was found on any queue")
        if load and load.concerns is not None
        else None
    )


def _concerns(load: Load) -> list[Concern]:
    return [
        Concern(
            code=each.code, kind=each.kind, subject=each.subject or None, message=fit_to_show(each.message)
        )
        for each in load.concerns or ()
    ]


def _all_of(problems: Sequence[Problem]) -> Problem:
    return Problem(problems[0].reason, "; ".join(dict.fromkeys(problem.message for problem in problems)))


def _schedules(spec: Spec, reading: Reading | FailedReading | None) -> list[ScheduleStatus]:
    reports = reading.load.schedules if isinstance(reading, Reading) else []
    known = {each.name: ScheduleStatus(**vars(each)) for each in reports}
    known |= {name: ScheduleStatus(name=name, problem=why) for name, why in select(spec).problems.items()}
    return [known.get(each.name, ScheduleStatus(name=each.name)) for each in spec.schedules]


def _job_counts(reading: Reading | FailedReading | None, queues: Collection[str]) -> dict[str, Any]:
    if not isinstance(reading, Reading):
        return {}
    loads = [load for name, load in reading.load.queues.items() if name in queues]
    wait = max((load.oldest_wait_seconds for load in loads), default=0)
    # Rounded first: the timer subtracted this very time, and noise must not cause a write.
    since = datetime.fromtimestamp(max(0, round(reading.load.time - wait, 3)), UTC)
    return {
        **{
            count: sum(getattr(load, count) for load in loads)
            for count in ("scheduled", "waiting", "running")
        },
        "failed": sum(load.failed_jobs for load in loads),
        "oldest_waiting_since": _timestamp(since) if wait else None,
    }


def _timestamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def fit_to_show(message: str) -> str:
    """A message may quote a container's last words, and those a URL."""
    return re.sub(r"(://[^\s:/@]*:)\S*@", r"\1***@", message[: 10 * MAX_MESSAGE_LENGTH])[:MAX_MESSAGE_LENGTH]
