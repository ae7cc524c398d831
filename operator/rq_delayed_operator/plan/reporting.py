"""When a resource's status is written, which is the one exit of every pass."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from rq_delayed_operator.events import conditions
from rq_delayed_operator.plan.snapshot import Snapshot
from rq_delayed_operator.plan.writes import SetStatus, Step, Write
from rq_delayed_operator.reasons import Problem
from rq_delayed_operator.spec.status import Status
from rq_delayed_operator.status import summary
from rq_delayed_operator.status.summary import Findings

STEP, LAST_RESORT = "Reporting the status", "Reporting a failure"


@dataclass(frozen=True)
class Reported:
    gist: object = None
    load_at: float = -math.inf


def steps(found: Findings | None, snapshot: Snapshot, last: Reported) -> tuple[list[Step], Reported]:
    """Without findings, it is left to the next pass."""
    resource, setback = snapshot.observed.resource, snapshot.setbacks.get(STEP)
    if setback and (setback.is_paused or not found):
        # What stands there must not go on saying Ready.
        is_lasting = setback.problem.reason != "Progressing"
        return [Step(STEP, []), *(failure(setback.problem, snapshot) if is_lasting else [])], last
    is_current = resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
    # Just after a restart, the status that is there knows more.
    if not found or (found.reading is None and is_current):
        return [], last
    gist = snapshot.observed.revision, found.gist
    load_is_due = bool(setback) or abs(snapshot.now - last.load_at) >= snapshot.load_report_seconds
    if gist == last.gist and not load_is_due:
        return [], last
    writes = _writes(found, snapshot, for_load_too=load_is_due)
    return [Step(STEP, writes)] if writes else [], Reported(
        gist, snapshot.now if load_is_due else last.load_at
    )


def failure(problem: Problem, snapshot: Snapshot) -> list[Step]:
    """A status that says only this."""
    writes = _writes(Findings(None, [problem]), snapshot, for_load_too=True)
    return [Step(LAST_RESORT, writes)] if writes else []


def _writes(found: Findings, snapshot: Snapshot, *, for_load_too: bool) -> list[Write]:
    old = Status.model_validate(snapshot.observed.resource["status"])
    new = summary.compute(found, snapshot.observed, datetime.fromtimestamp(snapshot.now, UTC))
    if new == old or (not for_load_too and summary.differs_only_in_load(new, old)):
        return []
    return [SetStatus(new), *conditions.changes(old, new)]
