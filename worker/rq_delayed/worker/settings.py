"""A worker's settings. `rq-delayed worker --help` describes each."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rq_delayed.connection.clients import RedisSettings
from rq_delayed.store.versions.records import MAX_VERSION_CHARACTERS

MAX_PROCESSES = 256
MAX_QUEUES = 1000
STOP_TIMEOUT_SECONDS = 5
# RQ kills a work horse no sooner than this after its job's timeout.
RQ_OVERTIME_SECONDS = 60
# `rq worker` takes any number for these. One below the least counts as that, the nearest to what RQ does.
LEAST = {
    "max_jobs": 1,
    "results_ttl": -1,
    "worker_ttl": 5,  # its record must last from one renewal of the lease to the next
    "maintenance_interval": 1,
    "job_monitoring_interval": 1,
}


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    given: frozenset[str]  # the settings that a flag, a variable or --config has set, as against defaults
    redis: RedisSettings
    queues: Sequence[str]
    name: str | None
    processes: int
    concurrency: int
    burst: bool
    with_timer: bool
    dequeue_strategy: str

    grace_period: float
    on_interrupt: str
    max_crashes: int
    stop_timeout: float

    max_jobs: int | None
    max_jobs_per_process: int | None  # 0 for no limit. None until the app is loaded, unless it was given
    lasting_processes: bool  # a pool's maxJobsPerProcess is 0
    unwind: bool
    max_memory: int | None  # bytes
    max_idle_time: float | None

    app: str | None
    lifespan: Sequence[str]
    preload: Sequence[str]
    job_context: Sequence[str]
    worker_class: str
    job_class: str | None
    queue_class: str | None
    serializer: str | None
    exception_handler: Sequence[str]
    disable_default_exception_handler: bool
    disable_job_desc_logging: bool
    keep_logs: str

    results_ttl: int
    failure_ttl: int | None
    worker_ttl: int
    maintenance_interval: int
    job_monitoring_interval: int

    code_version: str
    wait_for_code: float
    trial_failures: int
    verdict_file: Path | None

    port: int | None
    resource: str
    pool: str
    pod: str
    retire_file: Path | None

    def __post_init__(self) -> None:
        for name, least in LEAST.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, math.ceil(min(max(value, least), sys.maxsize)))
        if self.max_idle_time is not None and self.max_idle_time <= 0:
            object.__setattr__(self, "max_idle_time", 1)  # time enough to claim the jobs that wait

    @property
    def slots(self) -> int:
        """How many jobs one process runs at once."""
        return min(self.concurrency, self.max_jobs_per_process or self.concurrency)

    @property
    def has_process_per_job(self) -> bool:
        return self.max_jobs_per_process == 1

    @property
    def uses_horses(self) -> bool:
        """A lifespan must be entered before the claim, so with one a job process runs its one job itself."""
        return self.has_process_per_job and not self.lifespan

    @property
    def kills_jobs(self) -> bool:
        """At a stop, or the end of the grace period. If not, `Interrupted` is raised in the job first.

        A job that unwinds and then runs again has run its `finally` twice, which RQ's jobs don't expect.
        """
        return self.has_process_per_job and not self.unwind and self.on_interrupt != "fail"

    @property
    def overtime(self) -> float:
        """How long a job may go on after its timeout. In a lasting process, other jobs pay for that."""
        if self.has_process_per_job and "stop_timeout" not in self.given:
            return RQ_OVERTIME_SECONDS
        return self.stop_timeout

    def jobs_per_process(self, *, has_simple_worker: bool) -> int:
        """A process lasts only if the user has asked for something that needs it to."""
        if self.max_jobs_per_process is not None:
            return self.max_jobs_per_process
        lasts = self.lasting_processes or self.concurrency > 1 or self.lifespan or has_simple_worker
        return 0 if lasts else 1

    def problem(self) -> str | None:
        if len(self.queues) > MAX_QUEUES:
            return f"A worker serves at most {MAX_QUEUES} queues."
        if self.max_jobs and self.processes > 1:
            return "--max-jobs needs --processes 1. To replace processes, use --max-jobs-per-process."
        if len(self.code_version) > MAX_VERSION_CHARACTERS or not self.code_version.isprintable():
            return f"--code-version takes up to {MAX_VERSION_CHARACTERS} printable characters."
        if self.trial_failures and not self.code_version:
            return "--trial-failures needs --code-version (RQ_DELAYED_VERSION)."
        return None
