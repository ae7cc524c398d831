"""The keys that Python touches. The scripts build the rest from the same two prefixes."""

import re

from rq.job import Job

KEY_PREFIX = Job.redis_job_namespace_prefix.removesuffix("job:")
# The version covers the layout of all our own records.
OURS = f"{KEY_PREFIX}dq:v1:"

QUEUES = f"{KEY_PREFIX}queues"
RATE_LIMITS = f"{KEY_PREFIX}rl-keys"
FLOWS = f"{OURS}flows"
BATCHES = f"{OURS}batches"
CHANGES = f"{OURS}changes"
SIGN_OUTS = f"{OURS}sign-outs"
BATCH_ID = re.compile(r"batch-[0-9a-f]{20}")
REGISTERING = f"{OURS}registering"
SCHEDULE_GROUPS = f"{OURS}schedule-groups"
RQ_SCHEDULER_JOBS = "rq:scheduler:scheduled_jobs"  # of the package rq-scheduler, which has no prefix

LEASE_FIELD = b"dq:v1:lease"
DUE_FIELD = b"dq:v1:due"
POD_FIELD = b"dq:v1:pod"
VERSION_FIELD = b"dq:v1:version"
MISSING_CODE_FIELD = b"dq:v1:lacked"
HAS_FEATURES_FIELD = b"dq:v1:has_features"  # comes with a claim whose commit must read the job
WAIT_UNTIL_FIELD = b"dq:v1:wait_until"  # comes with a claim whose job may still wait for its code
TERMINATION_FIELD = b"dq:v1:verdict"
DETAIL_FIELD = b"dq:v1:detail"
TRIES_FIELD = b"dq:v1:tries"
CHECKPOINT_FIELD = b"dq:v1:checkpoint"
HAND_BACKS_FIELD = b"dq:v1:hand_backs"
STAMP_FIELD = b"dq:v1:stamp"
HISTORY_FIELD = b"dq:v1:story"
KEY_FIELD = "dq:v1:key"
FRONT_FIELD = "dq:v1:front"
DEBOUNCE_FIELD = "dq:v1:debounce"
NOT_BEFORE_FIELD = "dq:v1:not_before"
SCHEDULE_FIELD = b"dq:v1:schedule"
BATCH_FIELD = b"dq:v1:batch"
CALLBACK_FIELD = b"dq:v1:callback_of"
PROGRESS_FIELD = b"dq:v1:progress"
FUNCTION_FIELD = b"dq:v1:func"  # where the description doesn't start with it
TRACE_FIELD = b"dq:v1:trace"
LOG_FIELD = b"dq:v1:log"
REPLACED_FIELD = b"dq:v1:replaced"  # of a result whose job has given its id to another


def job(job_id: str) -> str:
    return f"{KEY_PREFIX}job:{job_id}"


def queue(name: str) -> str:
    return f"{KEY_PREFIX}queue:{name}"


def scheduled(name: str) -> str:
    return f"{KEY_PREFIX}scheduled:{name}"


def deferred(name: str) -> str:
    return f"{KEY_PREFIX}deferred:{name}"


def dependents(job_id: str) -> str:
    return f"{job(job_id)}:dependents"


def parents(job_id: str) -> str:
    return f"{KEY_PREFIX}job::{job_id}:dependencies"  # RQ's two colons


def batch(batch_id: str, part: str) -> str:
    return f"{OURS}batch:{batch_id}:{part}"


def rate_limited(limit: str) -> str:
    return f"{KEY_PREFIX}rl:{limit}:rate_limited"


def suspects(name: str) -> str:
    return f"{OURS}suspects:{name}"


def commands(worker: str) -> str:
    return f"{KEY_PREFIX}pubsub:{worker}"


def stats(name: str) -> str:
    return f"{OURS}stats:{name}"


def results(job_id: str) -> str:
    return f"{KEY_PREFIX}results:{job_id}"


def held(lease_id: str) -> str:
    return f"{OURS}held:{lease_id}"


def staged(part: str, execution: str) -> str:
    return f"{OURS}staged:{part}:{execution}"


def flow(name: str) -> str:
    return f"{OURS}flow:{name}"


def opening(name: str) -> str:
    return f"{OURS}opening:{name}"


def turns(name: str) -> str:
    return f"{OURS}turns:{name}"


def lane(name: str, key: str) -> str:
    return f"{OURS}lane:{len(name.encode(errors='surrogateescape'))}:{name}:{key}"


def key_limits(name: str) -> str:
    return f"{OURS}key-limits:{name}"


def watcher(queue_set: str) -> str:
    return f"{OURS}watcher:{queue_set}"


def worker_wakeups(queue_set: str) -> str:
    return f"{OURS}bell:{queue_set}"


def timer_wakeups(name: str) -> str:
    return f"{OURS}timer-bell:{name}"


def failures(name: str) -> str:
    return f"{OURS}failures:{name}"


def failure_group(name: str, group: str) -> str:
    return f"{OURS}failure-group:{group}:{name}"


def history(name: str, hour: int) -> str:
    return f"{OURS}history:{hour}:{name}"


def schedule_states(group: str) -> str:
    return f"{OURS}schedules:{group}"


def schedule_lead(group: str) -> str:
    return f"{OURS}schedules-lead:{group}"


def schedule_times(group: str) -> str:
    return f"{OURS}schedule-times:{group}"


def schedule_calls(group: str) -> str:
    return f"{OURS}schedule-calls:{group}"


def stored_schedule_names(queue: str | None) -> str:
    return f"{OURS}stored-schedule-names" + ("" if queue is None else f":{queue}")


def stored_schedule_times(queue: str) -> str:
    return f"{OURS}stored-schedule-times:{queue}"
