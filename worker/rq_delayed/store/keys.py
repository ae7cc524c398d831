"""The keys that Python touches. The scripts build the rest from the same two prefixes."""

from rq_delayed.store.compat import KEY_PREFIX

# The version covers the layout of all our own records.
OURS = f"{KEY_PREFIX}dq:v1:"

QUEUES = f"{KEY_PREFIX}queues"
RQ_SCHEDULER_JOBS = "rq:scheduler:scheduled_jobs"  # of the package rq-scheduler, which has no prefix

LEASE_FIELD = b"dq:v1:lease"
CRASHES_FIELD = b"dq:v1:crashes"
DUE_FIELD = b"dq:v1:due"
VERDICT_FIELD = b"dq:v1:verdict"
DETAIL_FIELD = b"dq:v1:detail"
TRIES_FIELD = b"dq:v1:tries"


def job(job_id: str) -> str:
    return f"{KEY_PREFIX}job:{job_id}"


def queue(name: str) -> str:
    return f"{KEY_PREFIX}queue:{name}"


def scheduled(name: str) -> str:
    return f"{KEY_PREFIX}scheduled:{name}"


def commands(worker: str) -> str:
    return f"{KEY_PREFIX}pubsub:{worker}"


def stats(name: str) -> str:
    return f"{OURS}stats:{name}"


def watcher(line: str) -> str:
    return f"{OURS}watcher:{line}"


def bell(line: str) -> str:
    return f"{OURS}bell:{line}"


def timer_bell(name: str) -> str:
    return f"{OURS}timer-bell:{name}"
