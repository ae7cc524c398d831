"""One snapshot in, one plan out."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace

from rq_delayed_operator import manifests, names
from rq_delayed_operator.events.crashes import Crashes
from rq_delayed_operator.events.hand_backs import HandBacks
from rq_delayed_operator.events.notice import Notice
from rq_delayed_operator.manifests.redis_sizes import LiveRedis
from rq_delayed_operator.plan import children, pools, reporting, secrets, upkeep, wishes
from rq_delayed_operator.plan.children import Applied
from rq_delayed_operator.plan.reporting import Reported
from rq_delayed_operator.plan.snapshot import Snapshot
from rq_delayed_operator.plan.wishes import Wishes
from rq_delayed_operator.plan.writes import Apply, NeededBy, Step
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.rollout import rules_first, timer
from rq_delayed_operator.scaling import decision
from rq_delayed_operator.spec.mistakes import Mistake
from rq_delayed_operator.status import console_report
from rq_delayed_operator.status.summary import Findings


@dataclass(frozen=True)
class Memory:
    """What one plan hands to the next. Losing it costs some needless applies, and a scale-down's delay."""

    applied: Mapping[str, Applied] = field(default_factory=dict)
    """By title."""
    scaling: Mapping[str, decision.Memory] = field(default_factory=dict)
    """By pool."""
    password_made_at: str = ""
    crashes: Crashes = field(default_factory=Crashes)
    hand_backs: HandBacks = field(default_factory=HandBacks)
    reported: Reported = field(default_factory=Reported)
    # Most passes only bring a new reading, so these are kept until the objects change.
    wishes: Wishes | None = None
    children_for: object = None
    children: Sequence[Step] = ()


@dataclass(frozen=True)
class Plan:
    stages: Sequence[Sequence[Step]]
    """One after another. The steps of one stage may be taken side by side."""
    notices: Sequence[Notice]
    memory: Memory
    unfinished: frozenset[str]
    """The names of all steps that are needed, with those that must wait. Any other's setback is over."""


def plan(snapshot: Snapshot, memory: Memory) -> Plan:
    wished = memory.wishes
    if not wished or wished.revision != snapshot.observed.revision:
        wished = wishes.read(snapshot.observed, snapshot.chart, wished)
    snapshot = replace(snapshot, observed=replace(snapshot.observed, wanted=wished.wanted))
    applied, notices, restores = children.take_answers(snapshot.answers, memory.applied)
    made_at = secrets.password_made_at(snapshot.observed, snapshot.new_secrets, memory.password_made_at)
    memory = replace(memory, wishes=wished, applied=applied, password_made_at=made_at)
    if wished.resource is None:
        found = Findings(None, [each.problem for each in wished.mistakes], snapshot.reading)
        return _with_status([], notices, memory, found, snapshot)

    spec = wished.resource.spec
    waits = rules_first.waits(spec, snapshot.observed, snapshot.reading, snapshot.now)
    memory, of_children = _children(wished, waits, snapshot, memory, restores)
    applies = {
        step.name: write
        for step in of_children
        if isinstance(write := step.writes[0], Apply) and not snapshot.is_paused(step.name)
    }
    changing = {write.manifest["metadata"]["labels"].get(names.POOL_LABEL) for write in applies.values()}
    planned = pools.plan_all(spec, snapshot, memory.scaling, waits)
    # A pool's next step is planned once its Deployment is as the spec says.
    of_pools = [
        replace(each.step, writes=[]) if name in changing else each.step
        for name, each in planned.items()
        if each.step.writes
    ]
    of_upkeep = upkeep.steps(spec, snapshot)
    memory = replace(memory, scaling={name: each.decision.memory for name, each in planned.items()})
    memory, troubles = _troubles(snapshot, memory)

    stages = [*children.in_stages(of_children), of_pools, of_upkeep]
    found = _findings(wished, waits, planned, [*of_children, *of_pools, *of_upkeep], snapshot)
    # Until a child has been tried, the status would tell of the last spec under the new one's generation.
    is_too_early = not snapshot.unread and applies.keys() - snapshot.setbacks.keys()
    return _with_status(stages, [*notices, *troubles], memory, None if is_too_early else found, snapshot)


def plan_failure(problem: Problem, snapshot: Snapshot, memory: Memory) -> Plan:
    """For when `plan` itself has raised."""
    steps = [step for step in reporting.failure(problem, snapshot) if not snapshot.is_paused(step.name)]
    return Plan([steps], [], replace(memory, reported=Reported()), frozenset(snapshot.setbacks))


def _children(
    wished: Wishes, waits: Sequence[Mistake], snapshot: Snapshot, memory: Memory, restores: Mapping[str, Step]
) -> tuple[Memory, list[Step]]:
    resource, observed = wished.resource, snapshot.observed
    assert resource
    timer_image = timer.image(resource.spec, observed, snapshot.reading, snapshot.now)
    children_for = observed.revision, timer_image, waits
    if children_for == memory.children_for:  # So those that have not failed are done.
        return memory, [step for step in memory.children if step.name in snapshot.setbacks]
    wanted = manifests.children(
        resource,
        wished.platform,
        live_deployments=wished.deployments,
        timer_image=timer_image,
        live_redis=LiveRedis.of(observed),
    )
    steps = [
        *secrets.steps(resource, observed, memory.password_made_at),
        *children.steps(wanted, observed, [*wished.mistakes, *waits], memory.applied, restores),
    ]
    titles = set(map(children.title, wanted))
    applied = {title: each for title, each in memory.applied.items() if title in titles}
    return replace(memory, applied=applied, children_for=children_for, children=steps), steps


def _troubles(snapshot: Snapshot, memory: Memory) -> tuple[Memory, list[Notice]]:
    crashes, hand_backs = copy(memory.crashes), copy(memory.hand_backs)
    notices = crashes.of_pods(snapshot.observed.objects[names.POD].values())
    if snapshot.load:
        notices += [*crashes.of_jobs(snapshot.load), *hand_backs.of_jobs(snapshot.load)]
    return replace(memory, crashes=crashes, hand_backs=hand_backs), notices


def _findings(
    wished: Wishes,
    waits: Sequence[Mistake],
    planned: Mapping[str, pools.PoolPlan],
    steps: Sequence[Step],
    snapshot: Snapshot,
) -> Findings:
    def setbacks(needed_by: NeededBy) -> list[Problem]:
        failed = (step for step in steps if step.needed_by is needed_by and step.name in snapshot.setbacks)
        return [snapshot.setbacks[step.name].problem for step in failed]

    assert wished.resource
    of_jobs = [each.problem for each in (*wished.mistakes, *waits) if not each.is_the_consoles]
    of_console = [each.problem for each in wished.mistakes if each.is_the_consoles]
    return Findings(
        wished.resource.spec,
        [*of_jobs, *filter(None, [snapshot.unread]), *setbacks(NeededBy.JOBS)],
        snapshot.reading,
        {name: (each.fleet, each.decision) for name, each in planned.items()},
        {name: each.rollout for name, each in planned.items() if each.rollout},
        of_console + setbacks(NeededBy.CONSOLE) if snapshot.chart.own_image else [console_report.NO_IMAGE],
        [each for each in setbacks(NeededBy.NEITHER) if each.reason != "Progressing"],
    )


def _with_status(
    stages: Sequence[Sequence[Step]],
    notices: Sequence[Notice],
    memory: Memory,
    found: Findings | None,
    snapshot: Snapshot,
) -> Plan:
    of_status, reported = reporting.steps(found, snapshot, memory.reported)
    memory = replace(memory, reported=reported)
    unfinished = frozenset(step.name for stage in (*stages, of_status) for step in stage)
    if snapshot.unread:  # Nothing is changed on the strength of objects that are known to be out of date.
        stages, memory = [], replace(memory, children_for=None)
    due = (
        [step for step in stage if step.writes and not snapshot.is_paused(step.name)]
        for stage in (*stages, of_status)
    )
    return Plan([stage for stage in due if stage], notices, memory, unfinished)
