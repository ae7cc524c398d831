"""What a resource's status says about a pool's rollout."""

from collections.abc import Iterator, Sequence

from rq_delayed_operator.load import ProcessLoad
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.rollout.plan import Plan
from rq_delayed_operator.rollout.versions import Stage, Version
from rq_delayed_operator.spec.status import VersionStatus


def failure(pool: str, plan: Plan) -> Problem | None:
    """A release that was stopped, or that can't be had any more, with the way out."""
    wanted = plan.wanted
    if wanted.stage is not Stage.STOPPED:
        message = f"Pool {pool}: version {_title(wanted)} gets no new pods, as {_way_back(wanted)}"
        return Problem("TagReused", message) if wanted.notes.tag_is_reused else None
    has_way_back = plan.control and not plan.control.notes.tag_is_reused
    return Problem(
        "ReleaseFailed",
        f"Pool {pool}: version {_title(wanted)} was stopped: {wanted.notes.cause}. {_who_serves(plan)}. "
        f"Apply a fix{' or the earlier spec' if has_way_back else ''}. {_way_to_requeue(wanted)}",
    )


def doubt(pool: str, plan: Plan) -> Problem | None:
    """A version whose jobs fail, while an outage could still be the cause."""
    wanted = plan.wanted
    if wanted.has_verdict or not wanted.notes.cause:
        return None
    company = f"{_who_serves(plan)}. " if plan.control else ""
    return Problem(
        "ReleaseFailing",
        f"Pool {pool}: version {_title(wanted)} is in doubt: {wanted.notes.cause}. {company}"
        f"The next jobs show whether the release is to blame. {_way_to_requeue(wanted)}",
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
    control = plan.control
    lost = [
        each for each in plan.versions[1:] if each.stage is not Stage.STOPPED and each.notes.tag_is_reused
    ]
    if lost and control in (None, lost[0]):
        who = "The last good version serves with the pods that it has" if control else "No version can serve"
        return f"{who}: {_way_back(lost[0])}"
    if control is None:
        return "No version can serve, as none has worked before"
    if control.cannot_start:
        return f"No version can serve, as the pods of the last good one, {_title(control)}, don't start"
    return f"The last good version, {_title(control)}, serves"


def _way_to_requeue(version: Version) -> str:
    return f"`rq-delayed requeue --version {version.name}` puts its jobs back"


def _way_back(version: Version) -> str:
    return f"the tag {version.image} has been reused, so going back takes the image {version.notes.digest}"


def _title(version: Version) -> str:
    return f"{version.name} ({version.image})"
