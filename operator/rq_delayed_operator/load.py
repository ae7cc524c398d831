"""What a timer's /load reports. A timer may be newer than the operator, so unknown fields are ignored."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from pydantic import Field

from rq_delayed_operator.spec.base import Model
from rq_delayed_operator.spec.resource import Spec
from rq_delayed_operator.spec.status import ScheduleStatus

MAX_HORIZONS = 64
STEPS_PER_LEAD = 30


class QueueLoad(Model):
    waiting: int
    scheduled: int
    running: int
    due_within: list[int]
    finished: int
    failed: int
    run_seconds: float = Field(allow_inf_nan=False)

    @property
    def attempts(self) -> int:
        return self.finished + self.failed


class ProcessLoad(Model):
    name: str
    pod: str | None = None
    slots: int
    running: int
    oldest_job_seconds: float | None = Field(default=None, allow_inf_nan=False)
    busy_seconds: float = Field(allow_inf_nan=False)
    retired: str = ""
    features: list[str] | None = Field(default=[])
    """What its release of rq-delayed can do. The first release lists nothing. None while that is unknown."""


class Outcomes(Model):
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


class RestartedJob(Model):
    id: str
    queue: str
    count: int


class RedisWarning(Model):
    reason: str
    message: str


class Load(Model):
    time: float = Field(allow_inf_nan=False)
    suspended: bool = False
    warnings: list[RedisWarning] = Field(default=[])
    queues: dict[str, QueueLoad]
    workers: list[ProcessLoad]
    schedules: list[ScheduleStatus] = Field(default=[])
    handed_back: list[RestartedJob] = Field(default=[])
    """Jobs that keep being handed back, with no progress in between."""
    versions: dict[str, Outcomes] | None = None
    """None from a timer of the first release."""

    def processes_on(self, pods: Collection[str]) -> list[ProcessLoad]:
        return [process for process in self.workers if process.pod in pods]

    def pods_lack(self, feature: str, pods: Collection[str]) -> bool:
        """False until their processes have reported."""
        listed = [process.features for process in self.processes_on(pods)]
        return bool(listed) and all(each is not None and feature not in each for each in listed)


@dataclass(frozen=True)
class Reading:
    at: float
    """The operator's clock."""
    horizons: tuple[float, ...]
    """The seconds ahead that each of a queue's `due_within` stands for."""
    load: Load


@dataclass(frozen=True)
class FailedReading:
    reason: str
    message: str


def horizons(spec: Spec) -> tuple[float, ...]:
    """Even steps through each pool's lead, which tell a burst from the same jobs spread out."""
    return _steps_through(frozenset(pool.autoscaling.lead_seconds for pool in spec.workers))


@lru_cache
def _steps_through(leads: frozenset[int]) -> tuple[float, ...]:
    steps = min(STEPS_PER_LEAD, MAX_HORIZONS // len(leads))
    return tuple(sorted({round(lead * step / steps, 2) for lead in leads for step in range(1, steps + 1)}))
