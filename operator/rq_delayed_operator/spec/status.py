"""`status`: what the operator reports."""

from typing import Literal

from pydantic import Field

from rq_delayed_operator.spec.base import Model


class Condition(Model):
    type: str
    """The condition's name, such as `Ready`."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds."""
    reason: str
    """The cause, as one word for programs."""
    message: str
    """The cause and what to do about it, for a person."""
    observed_generation: int
    """The generation of the spec that the condition is about."""
    last_transition_time: str = Field(json_schema_extra={"format": "date-time"})
    """When the condition's `status` last changed."""


class JobCounts(Model):
    scheduled: int | None = None
    """How many jobs are not due yet. All counts of jobs are some seconds old, and are absent while the
    operator can't read them from the timer."""
    waiting: int | None = None
    """How many jobs are due and wait for a worker."""
    running: int | None = None
    """How many jobs are running."""
    failed: int | None = None
    """How many jobs have failed with no retry left, and are still kept."""
    oldest_waiting_since: str | None = Field(default=None, json_schema_extra={"format": "date-time"})
    """When the job that has waited longest was queued. It is absent if no job waits."""


class VersionStatus(Model):
    name: str
    """The version's name, as in its pods' label `rq-delayed.io/version` and in `rq-delayed requeue
    --version`."""
    image: str
    """The image that the version runs."""
    stage: str
    """`Trial` while the version's first jobs are being judged, `Untried` if there are no jobs to judge it
    by, and then `Passed` or `Stopped`."""
    cause: str | None = None
    """Why the version has passed, was stopped or is suspected of being broken."""
    replicas: int
    """The replicas of the version's Deployment."""
    ready_replicas: int
    """How many of the version's pods are ready."""


class PoolStatus(JobCounts):
    name: str
    """The pool's name."""
    strategy: str | None = None
    """The strategy that is in force: `Handover`, `RollingUpdate` or `Recreate`."""
    replicas: int
    """The replicas of all the pool's Deployments together."""
    ready_replicas: int
    """How many of the pool's pods are ready."""
    retiring_replicas: int
    """How many pods take no more jobs, and will be removed once their running jobs have ended."""
    desired_replicas: int
    """How many pods the operator wants the pool to have."""
    reason: str
    """Why the operator wants that many pods."""
    versions: list[VersionStatus] | None = None
    """Under `Handover`, the version that the spec asks for, and then the older ones that are still kept.
    Each edit that changes the pool's pods makes a new version."""


class ScheduleStatus(Model):
    name: str
    """The schedule's name."""
    last_run: str | None = None
    """The due time of the schedule's latest run."""
    last_job_id: str | None = None
    """The id of the latest run's job."""
    last_outcome: str | None = None
    """The outcome of the latest run that has ended: `finished`, `failed`, `stopped`, `canceled`, `deleted`
    or `unknown`."""
    next_run: str | None = None
    """When the schedule is next due. It is absent while the schedule is suspended, or the timer can't be
    read."""
    skipped: int | None = None
    """How many runs `concurrencyPolicy: Forbid` has skipped."""
    missed: int | None = None
    """How many due times had no run, as when no timer was running."""
    problem: str | None = None
    """Why the schedule can't fire."""
    warning: str | None = None
    """What in the schedule may not mean what you think, such as cron text that `rq cron` reads
    differently."""


class KeyLimits(Model):
    rate: str | None = None
    """How often the jobs of one key may start."""
    concurrency: int | None = None
    """How many jobs of one key may run at once."""


class QueueStatus(Model):
    name: str
    """The queue's name."""
    paused_by: list[str] | None = None
    """What has paused the queue: `resource` for the spec, `hand` for a command, the console or your code,
    or both."""
    rate: str | None = None
    """The rate limit that is in force."""
    concurrency: int | None = None
    """The limit on jobs at once that is in force."""
    per_key: KeyLimits | None = None
    """The limits that are in force for each key, the label that a producer gives a job with `with_key`."""
    by_hand: list[str] | None = None
    """The limits that were set or lifted by a command, the console or your code. They win over the spec
    until you run `rq-delayed limit QUEUE --clear`."""
    keys_with_own_limits: int | None = None
    """How many keys have been given limits of their own."""
    waiting: int
    """How many of the queue's jobs are due."""
    held_by: str | None = None
    """What keeps those jobs from starting: `paused`, `snoozed` (a job has raised `Snooze` with a hold),
    `concurrency`, `rate`, or `keys` (the limits for each key)."""
    held_until: str | None = Field(default=None, json_schema_extra={"format": "date-time"})
    """When the pause or the snooze ends, if it has an end."""


class UnservedQueue(Model):
    name: str
    """The queue's name."""
    waiting: int
    """How many of the queue's jobs are due."""
    scheduled: int
    """How many of the queue's jobs are scheduled, and wait for a timer."""


class Concern(Model):
    code: str
    """What is wrong, as one word for programs."""
    kind: str
    """What the problem is about: `redis`, `queue`, `worker` or `schedule`."""
    subject: str | None = None
    """The name of that queue or schedule, or of the worker's pod."""
    message: str
    """What is wrong, and what to do about it."""


class Status(JobCounts):
    """What the operator last saw."""

    # Without a default, Flux and Helm would take a resource that the operator has not seen for healthy.
    observed_generation: int = -1
    """The generation of the spec that this status is about."""
    conditions: list[Condition] = Field(
        default=[],
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """The resource's state, in the form that kubectl wait, Helm and Flux read."""
    concerns: list[Concern] | None = None
    """The problems that were found on any queue of this Redis. `rq-delayed info` and the console show the
    same list."""
    pods: int | None = None
    """How many worker pods are ready, in all pools."""
    pools: list[PoolStatus] = Field(default=[])
    """Each pool's pods, and the jobs in its queues."""
    queues: list[QueueStatus] | None = None
    """The served queues that are paused, limited or held up by a snooze. It is absent while the timer
    can't be read."""
    schedules: list[ScheduleStatus] = Field(default=[])
    """The last and next run of each schedule in the spec."""
    stored_schedules: int | None = None
    """How many schedules your app has stored on the pools' queues with `set_schedule`. It is absent if
    there are none."""
    runs_missed: int | None = None
    """How many due times had no run, over all schedules that the pools' queues have had, from the spec or
    stored. It is absent if there are none."""
    unserved_queues: list[UnservedQueue] | None = None
    """The queues of this Redis that hold jobs, but that no worker or timer serves. The other counts leave
    them out."""
