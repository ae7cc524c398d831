"""What the operator reads in a timer's /load.

Either side may be the newer one. So a field is never removed, a new one has a default, and unknown ones are
ignored.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from rq_delayed_protocol.records import Limit, Record


@dataclass(frozen=True, kw_only=True)
class QueueLoad(Record):
    waiting: int
    oldest_wait_seconds: float = 0
    scheduled: int
    running: int
    due_within: list[int]
    """For each horizon that was asked for, the jobs that fall due by then."""
    failed_jobs: int | None = None
    """Unexpired entries of RQ's failed registry. None from a timer of the first release."""
    finished: int
    """Attempts since ever, like `failed` and `recovered`."""
    failed: int
    recovered: int = 0
    run_seconds: float
    last_crash: str | None = None
    """What ended the process of the job that was last recovered from a crash, and on which pod."""

    @property
    def attempts(self) -> int:
        return self.finished + self.failed


@dataclass(frozen=True, kw_only=True)
class ProcessLoad(Record):
    name: str
    pod: str | None = None
    slots: int
    running: int
    oldest_job_seconds: float | None = None
    busy_seconds: float
    retired: str = ""
    features: list[str] | None = field(default_factory=list)
    """What its release of rq-delayed can do. The first release lists nothing. None while that is unknown."""


@dataclass(frozen=True, kw_only=True)
class Outcomes(Record):
    """How one version's jobs have ended. The times are by Redis's clock."""

    passed: bool = False
    finished: int = 0
    failed: int = 0
    missing: int = 0
    """Jobs that it could not import, and that no other version has tried yet."""
    unimportable: int = 0
    """Those of its failures that are jobs which it could not import, and another version could."""
    failed_in_a_row: int = 0
    probes: int = 0
    """Jobs that it was given past its cap because another version had finished one, since it last did."""
    first_failed_at: float | None = None
    last_failed_at: float | None = None
    last_finished_at: float | None = None
    error: str | None = None

    @property
    def last_ended_at(self) -> float | None:
        return max(filter(None, (self.last_failed_at, self.last_finished_at)), default=None)


@dataclass(frozen=True, kw_only=True)
class RestartedJob(Record):
    id: str
    queue: str
    count: int


@dataclass(frozen=True)
class RedisWarning(Record):
    reason: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Memory(Record):
    """Redis's, in bytes. Both numbers are 0 if Redis hides them."""

    used: int
    limit: int
    """0 for none."""
    is_full: bool


@dataclass(frozen=True, kw_only=True)
class UnservedQueue(Record):
    """A queue that has jobs, and that no timer or worker on this Redis serves."""

    name: str
    waiting: int
    scheduled: int


@dataclass(frozen=True, kw_only=True)
class ScheduleReport(Record):
    name: str
    last_run: str | None = None
    last_job_id: str | None = None
    next_run: str | None = None
    skipped: int | None = None
    problem: str | None = None
    warning: str | None = None

    def is_absent_if_none(self, name: str) -> bool:
        return bool(self.problem) or name in ("problem", "warning")


@dataclass(frozen=True, kw_only=True)
class Load(Record):
    time: float
    suspended: bool = False
    warnings: list[RedisWarning] = field(default_factory=list)
    memory: Memory | None = None
    """None from a timer of the first release."""
    queues: Annotated[Mapping[str, QueueLoad], Limit()]
    unserved: list[UnservedQueue] = field(default_factory=list)
    workers: Annotated[Sequence[ProcessLoad], Limit()]
    schedules: list[ScheduleReport] = field(default_factory=list)
    handed_back: list[RestartedJob] = field(default_factory=list)
    """Jobs that keep being handed back, with no progress in between."""
    versions: dict[str, Outcomes] | None = None
    """None from a timer of the first release."""

    def processes_on(self, pods: Collection[str]) -> list[ProcessLoad]:
        return [process for process in self.workers if process.pod in pods]

    def pods_lack(self, feature: str, pods: Collection[str]) -> bool:
        """False until their processes have reported."""
        listed = [process.features for process in self.processes_on(pods)]
        return bool(listed) and all(each is not None and feature not in each for each in listed)
