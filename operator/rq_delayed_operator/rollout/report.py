"""What a resource's status says about a pool's rollout."""

from collections.abc import Iterator, Sequence

from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.rollout.roles import Rollout
from rq_delayed_operator.rollout.trial import CANT_IMPORT
from rq_delayed_operator.rollout.versions import Stage, Version
from rq_delayed_operator.snapshot.load import ProcessLoad
from rq_delayed_operator.spec.status import VersionStatus


def failure(pool: str, rollout: Rollout) -> Problem | None:
    """A release that was stopped, or that can't be had any more, with the way out."""
    wanted = rollout.wanted
    if wanted.stage is not Stage.STOPPED:
        message = f"Pool {pool}: version {_title(wanted)} gets no new pods, as {_way_back(wanted)}"
        return Problem("TagReused", message) if wanted.notes.tag_is_reused else None
    has_way_back = rollout.control and not rollout.control.notes.tag_is_reused
    return Problem(
        "ReleaseFailed",
        f"Pool {pool}: version {_title(wanted)} was stopped: {wanted.notes.cause}. {_who_serves(rollout)}. "
        f"Apply a fix{' or the earlier spec' if has_way_back else ''}. {_way_to_requeue(wanted)}",
    )


def doubt(pool: str, rollout: Rollout) -> Problem | None:
    """A version whose jobs fail, while an outage could still be the cause."""
    wanted = rollout.wanted
    if wanted.has_verdict or not wanted.notes.cause:
        return None
    company = f"{_who_serves(rollout)}. " if rollout.control else ""
    return Problem(
        "ReleaseFailing",
        f"Pool {pool}: version {_title(wanted)} may be broken: {wanted.notes.cause}. {company}"
        f"The next jobs show whether the release is to blame. {_way_to_requeue(wanted)}",
    )


def unfinished(pool: str, rollout: Rollout) -> Problem | None:
    """Old pods that only finish their jobs don't count: they may stay for a day."""
    wanted, *older = rollout.versions
    if wanted.stage is Stage.TRIAL and wanted.max_failures:
        said = f"Pool {pool}: version {_title(wanted)} is on trial: its first jobs will show whether it works"
        return Problem("OnTrial", said)
    if any(each.fleet.capacity for each in older):
        return Problem("Progressing", f"Waiting for the old pods of the pool {pool} to stop taking jobs")
    return None


def cut_short(version: Version, rollout: Rollout, processes: Sequence[ProcessLoad]) -> Iterator[str]:
    """A line for each of its pods that is being deleted with jobs still running."""
    for pod in version.fleet.pods:
        running = sum(process.running for process in processes if process.pod == pod.name)
        if running and pod.name in rollout.overdue and pod.mark.released_at is not None:
            yield (
                f"Pod {pod.name} is past the handover's maxWaitSeconds or maxOldPods. "
                f"Its jobs ({running:,}) now have only the grace period to finish"
            )


def versions(rollout: Rollout) -> list[VersionStatus]:
    return [
        VersionStatus(
            name=each.name,
            image=each.image,
            stage=each.stage,
            cause=each.notes.cause or None,
            replicas=each.fleet.replicas,
            ready_replicas=each.fleet.ready,
        )
        for each in rollout.versions
        if each.deployment not in rollout.spent
    ]


def _who_serves(rollout: Rollout) -> str:
    control = rollout.control
    assert control
    if control.notes.tag_is_reused:
        return f"The last good version serves with the pods that it has: {_way_back(control)}"
    if control.cannot_start:
        return f"No version can serve, as the pods of the last good one, {_title(control)}, don't start"
    return f"The last good version, {_title(control)}, serves"


def _way_to_requeue(version: Version) -> str:
    if version.notes.cause.startswith(CANT_IMPORT):
        return "No job has failed, as another version took them. Check that the image has the jobs' code"
    return f"`rq-delayed requeue --version {version.name}` puts its jobs back"


def _way_back(version: Version) -> str:
    return f"the tag {version.image} has been reused, so to go back, set the image to {version.notes.digest}"


def _title(version: Version) -> str:
    return f"{version.name} ({version.image})"
