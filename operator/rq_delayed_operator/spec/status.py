"""`status`: what the operator reports."""

from typing import Literal

from pydantic import Field

from rq_delayed_operator.spec.base import Model


class Condition(Model):
    type: str
    """Ready, or another of those in the manual's page on the resource."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds."""
    reason: str
    """The cause, in one word."""
    message: str
    """The cause, for a person."""
    observed_generation: int
    """The generation of the spec that this is about."""
    last_transition_time: str = Field(json_schema_extra={"format": "date-time"})
    """When the status last changed."""


class JobCounts(Model):
    scheduled: int | None = None
    """Jobs that are not due yet. The counts of jobs are absent while the load can't be read."""
    waiting: int | None = None
    """Jobs that are due and wait for a worker."""
    running: int | None = None
    """Jobs that are running."""
    failed: int | None = None
    """Jobs that have failed for good, and are still kept."""
    oldest_waiting_since: str | None = Field(default=None, json_schema_extra={"format": "date-time"})
    """When the job that has waited longest was queued. Absent if none waits."""


class VersionStatus(Model):
    name: str
    """The version, as in its pods' label rq-delayed.io/version and in `rq-delayed requeue --version`."""
    image: str
    """Its image."""
    stage: str
    """Trial, Untried (on trial, with no jobs to judge it by), Passed or Stopped."""
    cause: str | None = None
    """Why it passed, was stopped or is in doubt."""
    replicas: int
    """The replicas of its Deployment."""
    ready_replicas: int
    """Its pods that are ready."""


class PoolStatus(JobCounts):
    name: str
    """The pool's name."""
    strategy: str | None = None
    """The strategy that is in force."""
    replicas: int
    """The replicas of the pool's Deployment, or of all its versions'."""
    ready_replicas: int
    """Pods that are ready."""
    retiring_replicas: int
    """Pods that claim no more jobs, and are removed once they hold none."""
    desired_replicas: int
    """The replicas that the pool is heading for."""
    reason: str
    """Why it is that many."""
    versions: list[VersionStatus] | None = None
    """Under Handover: the version that the spec asks for, then the older ones that are still kept."""


class ScheduleStatus(Model):
    name: str
    """The schedule's name."""
    last_run: str | None = None
    """The due time of the last run that it fired."""
    last_job_id: str | None = None
    """The id of that run's job."""
    last_outcome: str | None = None
    """How the latest run that has ended did so: finished, failed, stopped, canceled, deleted or unknown."""
    next_run: str | None = None
    """When it is next due. Absent while it is suspended, or the load can't be read."""
    skipped: int | None = None
    """Runs that concurrencyPolicy Forbid has skipped."""
    missed: int | None = None
    """Due times that had no run, as when no timer was running."""
    problem: str | None = None
    """Why it doesn't fire."""
    warning: str | None = None
    """What in it may not mean what you think, such as cron text that `rq cron` reads in another way."""


class KeyLimits(Model):
    rate: str | None = None
    """The most starts of one key's jobs in a time."""
    concurrency: int | None = None
    """The most jobs of one key that run at once."""


class QueueStatus(Model):
    name: str
    """The queue's name."""
    paused_by: list[str] | None = None
    """Who pauses it: resource, hand or both."""
    rate: str | None = None
    """The rate that is in force."""
    concurrency: int | None = None
    """The concurrency that is in force."""
    per_key: KeyLimits | None = None
    """The limits that are in force for each key."""
    by_hand: list[str] | None = None
    """The limits that a person has set or lifted. They win over the spec until `rq-delayed limit --clear`."""
    keys_with_own_limits: int | None = None
    """How many keys a person has given limits of their own."""
    waiting: int
    """Its jobs that are due."""
    held_by: str | None = None
    """Why they don't start: paused, snoozed, concurrency, rate or keys."""
    held_until: str | None = Field(default=None, json_schema_extra={"format": "date-time"})
    """When its pause or its snooze ends, if that has an end."""


class UnservedQueue(Model):
    name: str
    """The queue's name."""
    waiting: int
    """Its jobs that are due."""
    scheduled: int
    """Its jobs that wait for a timer."""


class Concern(Model):
    code: str
    """What is wrong, in one word. The manual's page on health lists them."""
    kind: str
    """What it is about: redis, queue, worker or schedule."""
    subject: str | None = None
    """The name of that queue or schedule, or of the worker's pod."""
    message: str
    """What is wrong, and what to do."""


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
    """What is wrong on any queue of this Redis, as `rq-delayed info` and the console list it."""
    pods: int | None = None
    """Worker pods that are ready, in all pools."""
    pools: list[PoolStatus] = Field(default=[])
    """Each pool's pods, and the jobs in its queues."""
    queues: list[QueueStatus] | None = None
    """The queues that have rules in force or are held. Absent while the load can't be read."""
    schedules: list[ScheduleStatus] = Field(default=[])
    """Each schedule's last and next run."""
    stored_schedules: int | None = None
    """How many schedules the app has stored on the pools' queues. Absent if none."""
    runs_missed: int | None = None
    """Due times that had no run, of all the schedules that those queues have had. Absent if none."""
    unserved_queues: list[UnservedQueue] | None = None
    """Queues of this Redis that hold jobs, and that nothing serves. The counts above leave them out."""
