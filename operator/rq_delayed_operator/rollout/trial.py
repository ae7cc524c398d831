"""The verdict on a version, from the outcomes that Redis has counted for it and for the last good one."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from rq_delayed_operator.rollout.versions import Stage, Version
from rq_delayed_operator.snapshot.load import Load, Outcomes
from rq_delayed_protocol.masking import without_message

ENOUGH_FINISHED = 5
"""A version passes with this many finished jobs, if fewer have failed."""
LEAST_SHARE_FINISHED = 0.1
"""At its cap, a version that finishes this share has ordinary failures, and is not broken."""
OUTAGE_FAILURES = 10
"""The last good version is failing too once this many of its jobs have, with none finished in between."""
SUSPICIOUS_FAILURES = 3
"""This many in a row put a version in doubt. On a quiet queue, its cap could be days away."""
PROBES = 3
"""Past its cap, Redis gives a version this many more jobs, each after another version has finished one."""
SAME_MOMENT_SECONDS = 5
"""A backlog can run out between the last good version's last job and the new one's."""
CANT_IMPORT = "it could not import"
"""Opens the cause of a version that has failed no job, as another version ran those that it lacked."""


@dataclass(frozen=True)
class Evidence:
    """What one reading says about one version."""

    outcomes: Outcomes
    cap: int
    running: int = 0
    has_passed: bool = False

    @classmethod
    def of(cls, version: Version, load: Load) -> Self:
        processes = load.processes_on(version.fleet.pod_names)
        return cls(
            outcomes=load.versions.get(version.name, Outcomes()),
            cap=version.max_failures,
            running=sum(process.running for process in processes),
            has_passed=version.stage is Stage.PASSED,
        )

    @property
    def has_failed_its_cap(self) -> bool:
        return 0 < self.cap <= self.outcomes.failed

    @property
    def is_failing(self) -> bool:
        counts = self.outcomes
        is_suspicious = counts.failed_in_a_row >= SUSPICIOUS_FAILURES and counts.failed > counts.finished
        return is_suspicious or self.has_failed_its_cap

    @property
    def failures(self) -> str:
        counts = self.outcomes
        error = f", most often with {without_message(counts.error)}" if counts.error else ""
        total, failed = counts.finished + counts.failed, counts.failed - counts.unimportable
        if counts.unimportable and failed <= 0:
            return f"{CANT_IMPORT} {counts.unimportable:,} of its {total:,} jobs{error}"
        unimportable = f" and {counts.unimportable:,} could not be imported" if counts.unimportable else ""
        return f"{failed:,} of its {total:,} jobs failed{unimportable}{error}"

    @property
    def is_out_of_jobs(self) -> bool:
        """It would not claim at its full rate again, even once its running jobs had finished."""
        return 0 < self.cap <= self.outcomes.failed + self.outcomes.missing

    @property
    def needs_company(self) -> bool:
        """There are jobs, or could be, that only another version may take."""
        return bool(self.outcomes.missing) or 0 < self.cap <= self.running + self.outcomes.failed


class Verdict(NamedTuple):
    stage: Stage
    cause: str


def on_its_own_record(evidence: Evidence) -> Verdict | None:
    """A version can pass by itself. Failing takes a comparison."""
    finished, failed = evidence.outcomes.finished, evidence.outcomes.failed
    if (finished >= min(ENOUGH_FINISHED, evidence.cap) and finished > failed) or (
        evidence.has_failed_its_cap and finished >= LEAST_SHARE_FINISHED * (finished + failed)
    ):
        return Verdict(Stage.PASSED, f"it finished {finished:,} of its first {finished + failed:,} jobs")
    return None


def beside(control: Evidence | None, evidence: Evidence) -> Verdict | None:
    """For a version that has not passed by itself. None until the two have run jobs in turn."""
    if not evidence.has_failed_its_cap:
        return None
    outcomes = evidence.outcomes
    stop = Verdict(Stage.STOPPED, evidence.failures)
    # No outage explains code that is not there.
    if control is None or 2 * outcomes.unimportable > outcomes.failed:
        return stop
    other = control.outcomes
    if other.failed_in_a_row >= min(OUTAGE_FAILURES, evidence.cap):
        since = max(outcomes.first_failed_at or 0, (outcomes.last_failed_at or 0) - SAME_MOMENT_SECONDS)
        # One that has never passed may be broken as well.
        is_outage = control.has_passed and (other.last_failed_at or 0) >= since
        return (
            Verdict(Stage.PASSED, "its jobs fail, but so do those of the last good version")
            if is_outage
            else None
        )
    # Failures before the control's first success could be those of an outage that has just ended.
    return stop if outcomes.probes >= PROBES and not evidence.running and not other.failed_in_a_row else None
