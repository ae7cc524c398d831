"""What a resource's status says about a pool's rollout."""

from collections.abc import Iterator, Sequence

from rq_delayed_operator.load import Load, ProcessLoad
from rq_delayed_operator.observed import Problem
from rq_delayed_operator.rollout.plan import Plan, has_lost_its_image
from rq_delayed_operator.rollout.trial import Evidence
from rq_delayed_operator.rollout.versions import Stage, Version
from rq_delayed_operator.spec.status import VersionStatus


def failure(pool: str, plan: Plan) -> Problem | None:
    """A release that was stopped, with the way out."""
    wanted = plan.wanted
    if wanted.stage is not Stage.STOPPED:
        return None
    return Problem(
        "ReleaseFailed",
        f"Pool {pool}: version {_title(wanted)} was stopped: {wanted.notes.cause}. {_who_serves(plan)}. "
        f"Apply a fix or the earlier spec. `rq-delayed requeue --version {wanted.name}` puts its jobs back",
    )


def doubt(pool: str, plan: Plan, load: Load | None) -> Problem | None:
    """A version that claims no more jobs, and whose verdict waits on the last good one."""
    wanted = plan.wanted
    if load is None or wanted.has_verdict:
        return None
    outcomes = Evidence.of(wanted, load).outcomes
    if not 0 < wanted.max_failures <= outcomes.failed:
        return None
    return Problem(
        "OnTrial",
        f"Pool {pool}: version {_title(wanted)} claims no more jobs, as {outcomes.failed:,} have failed "
        f"({outcomes.error}). {_who_serves(plan)}, and its next jobs show whether the release is to blame",
    )


def unfinished(pool: str, plan: Plan) -> Problem | None:
    """Old pods that only finish their jobs don't count: they may stay for a day."""
    wanted, *older = plan.versions
    if wanted.stage is Stage.TRIAL:
        return Problem("OnTrial", f"Pool {pool}: version {_title(wanted)} is on trial")
    if any(each.fleet.capacity for each in older):
        return Problem("Progressing", f"Waiting for the old pods of the pool {pool} to stop claiming")
    return None


def cut_short(version: Version, plan: Plan, processes: Sequence[ProcessLoad]) -> Iterator[str]:
    """A line for each of its pods that is being deleted with jobs still running."""
    for pod in version.fleet.pods:
        running = sum(process.running for process in processes if process.pod == pod.name)
        if running and pod.name in plan.overdue and pod.mark.released_at is not None:
            yield (
                f"Pod {pod.name} is past the handover's maxWaitSeconds or maxOldPods. "
                f"Its jobs ({running:,}) now have the grace period"
            )


def versions(plan: Plan) -> list[VersionStatus]:
    return [
        VersionStatus(
            name=each.name,
            image=each.image,
            stage=each.stage,
            cause=each.notes.cause or None,
            replicas=each.fleet.replicas,
            ready_replicas=each.fleet.ready,
        )
        for each in plan.versions
        if each.deployment not in plan.spent
    ]


def _who_serves(plan: Plan) -> str:
    wanted, *older = plan.versions
    control = plan.control
    lost = [each for each in older if each.stage is not Stage.STOPPED and has_lost_its_image(each, wanted)]
    if lost and control in (None, lost[0]):
        return (
            "The last good version serves with the pods that it has" if control else "No version can serve"
        ) + f": the tag {wanted.image} has been reused, so going back takes the image {lost[0].notes.digest}"
    if control is None:
        return "No version can serve, as none has worked before"
    if control.cannot_start:
        return f"No version can serve, as the pods of the last good one, {_title(control)}, can't start"
    return f"The last good version, {_title(control)}, serves"


def _title(version: Version) -> str:
    return f"{version.name} ({version.image})"
