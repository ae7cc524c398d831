"""What the operator reads in a timer's /load.

Either side may be the newer one. So a field is never removed, a new one has a default, and unknown ones are
ignored.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from rq_delayed_protocol.concerns import Concern
from rq_delayed_protocol.limits import (
    MAX_ENTRIES,
    MAX_NOTES,
    MAX_PROCESSES,
    Bytes,
    Count,
    Elapsed,
    Message,
    Name,
    Reason,
    Seconds,
    Time,
    at_most,
)
from rq_delayed_protocol.records import Record

WarningReason = Literal[
    "EvictionPolicy", "RedisFull", "RedisNearlyFull", "RedisSaveFailing", "RqSchedulerJobs", "Unchecked"
]


@dataclass(frozen=True, kw_only=True)
class Flow(Record):
    """A queue's rules as they are in force, and what they hold back."""

    held_by: Name | None = None
    """Why its jobs don't start: paused, snoozed, concurrency, rate or keys."""
    opens_in: Seconds | None = 0
    """Until its pause, its snooze and its rate let a job start. None for a pause with no end."""
    resumes_in: Seconds | None = 0
    """The same without the rate."""
    keys_resume_in: Seconds = 0
    """Until no snooze holds a key."""
    paused_by: Annotated[list[Name], at_most(MAX_NOTES)] = field(default_factory=list)
    """The resource, a hand, or both."""
    rate: Name | None = None
    starts_per_second: Seconds | None = None
    concurrency: Count | None = None
    key_rate: Name | None = None
    key_concurrency: Count | None = None
    by_hand: Annotated[list[Name], at_most(MAX_NOTES)] = field(default_factory=list)
    """Those of the four limits that a person has set or lifted, over what the resource says."""
    keys: Count = 0
    """Those with jobs waiting."""
    keys_with_own_limits: Count = 0
    key_slots: Seconds | None = None
    """An estimate of the most slots that the keys' limits let the waiting and the due jobs fill."""

    @property
    def has_rules(self) -> bool:
        limits = (self.rate, self.concurrency, self.key_rate, self.key_concurrency, self.keys_with_own_limits)
        return bool(self.paused_by or any(limits))


@dataclass(frozen=True, kw_only=True)
class QueueLoad(Record):
    waiting: Count
    """With those that its flow holds back."""
    oldest_wait_seconds: Time = 0
    scheduled: Count
    running: Count
    due_within: Annotated[list[Count], at_most(MAX_ENTRIES)]
    """For each horizon that was asked for, the jobs that fall due by then."""
    failed_jobs: Count = 0
    """Unexpired entries of RQ's failed registry."""
    finished: Count
    """Attempts since ever, like the next three."""
    failed: Count
    snoozed: Count = 0
    recovered: Count = 0
    run_seconds: Seconds
    last_crash: Message | None = None
    """What ended the process of the job that was last recovered from a crash, and on which pod."""
    flow: Flow | None = None
    """None for a queue with no rules and no keyed jobs."""
    stored_schedules: Count = 0
    runs_missed: Count = 0
    """Due times of all its schedules that had no run, since ever. Not those that Forbid skipped."""

    @property
    def attempts(self) -> int:
        return self.finished + self.failed + self.snoozed

    @property
    def has_jobs_to_start(self) -> bool:
        """Whether a free slot would get one now."""
        return bool(self.waiting) and not (self.flow and self.flow.held_by)


@dataclass(frozen=True, kw_only=True)
class ProcessLoad(Record):
    name: Name
    pod: Name | None = None
    slots: Count
    running: Count
    oldest_job_seconds: Elapsed = 0
    busy_seconds: Elapsed
    retired: Name = ""


@dataclass(frozen=True, kw_only=True)
class Outcomes(Record):
    """How one version's jobs have ended. The times are by Redis's clock."""

    passed: bool = False
    finished: Count = 0
    failed: Count = 0
    missing: Count = 0
    """Jobs that it could not import, and that no other version has tried yet."""
    unimportable: Count = 0
    """Those of its failures that are jobs which it could not import, and another version could."""
    failed_in_a_row: Count = 0
    probes: Count = 0
    """Jobs that it was given past its cap because another version had finished one, since it last did."""
    first_failed_at: Time | None = None
    last_failed_at: Time | None = None
    last_finished_at: Time | None = None
    error: Message | None = None

    @property
    def last_ended_at(self) -> float | None:
        return max(filter(None, (self.last_failed_at, self.last_finished_at)), default=None)


@dataclass(frozen=True, kw_only=True)
class RestartedJob(Record):
    id: Name
    queue: Name
    count: Count


@dataclass(frozen=True)
class RedisWarning(Record):
    reason: Reason
    """Any one word, as the timer may be newer than the operator."""
    message: Message

    @classmethod
    def of(cls, reason: WarningReason, message: str) -> Self:
        return cls(reason, message)


@dataclass(frozen=True, kw_only=True)
class Memory(Record):
    """Redis's, in bytes. Both numbers are 0 if Redis hides them."""

    used: Bytes
    limit: Bytes
    """0 for none."""
    is_full: bool


@dataclass(frozen=True, kw_only=True)
class UnservedQueue(Record):
    """A queue that has jobs, and that no timer or worker on this Redis serves."""

    name: Name
    waiting: Count
    scheduled: Count


@dataclass(frozen=True, kw_only=True)
class ScheduleReport(Record):
    name: Name
    last_run: Name | None = None
    last_job_id: Name | None = None
    next_run: Name | None = None
    last_outcome: Name | None = None
    skipped: Count | None = None
    missed: Count | None = None
    problem: Message | None = None
    warning: Message | None = None

    def is_absent_if_none(self, name: str) -> bool:
        return bool(self.problem) or name in ("problem", "warning")


@dataclass(frozen=True, kw_only=True)
class Load(Record):
    time: Time
    suspended: bool = False
    warnings: Annotated[list[RedisWarning], at_most(MAX_NOTES)] = field(default_factory=list)
    concerns: Annotated[list[Concern], at_most(MAX_NOTES)] | None = None
    """Over every queue of this Redis. None if the timer can't tell."""
    memory: Memory = Memory(used=0, limit=0, is_full=False)
    queues: Annotated[Mapping[Name, QueueLoad], at_most(MAX_ENTRIES)]
    unserved: Annotated[list[UnservedQueue], at_most(MAX_NOTES)] = field(default_factory=list)
    workers: Annotated[Sequence[ProcessLoad], at_most(MAX_PROCESSES)]
    schedules: Annotated[list[ScheduleReport], at_most(MAX_ENTRIES)] = field(default_factory=list)
    handed_back: Annotated[list[RestartedJob], at_most(MAX_NOTES)] = field(default_factory=list)
    """Jobs that keep being handed back, with no progress in between."""
    versions: Annotated[dict[Name, Outcomes], at_most(MAX_ENTRIES)] = field(default_factory=dict)

    def processes_on(self, pods: Collection[str]) -> list[ProcessLoad]:
        return [process for process in self.workers if process.pod in pods]


@dataclass(frozen=True, kw_only=True)
class Outage(Record):
    """What comes with status 503, in place of a `Load`."""

    error: Message
    is_readable: bool = False
    """Redis answers reads, and refuses writes."""
