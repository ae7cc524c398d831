"""A worker's settings. `rq-delayed worker --help` describes each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rq_delayed.store.connection import RedisSettings


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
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
    worker_ttl: int
    maintenance_interval: int
    job_monitoring_interval: int

    port: int | None
    resource: str
    pool: str
    pod: str
    retire_file: Path | None
