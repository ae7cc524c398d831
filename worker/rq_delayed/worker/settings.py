"""A worker's settings. `rq-delayed worker --help` describes each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rq_delayed.store.connection import RedisSettings
from rq_delayed.store.versions import MAX_VERSION_CHARACTERS

MAX_PROCESSES = 256
MAX_QUEUES = 1000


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
    max_jobs_per_process: int | None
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

    @property
    def slots(self) -> int:
        """How many jobs one process runs at once."""
        return min(self.concurrency, self.max_jobs_per_process or self.concurrency)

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
