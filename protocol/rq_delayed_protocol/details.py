"""The rest of /load, for metrics and people. The operator skips it, so it costs a reading little."""

from dataclasses import dataclass

from rq_delayed_protocol.load import Load, ProcessLoad, QueueLoad
from rq_delayed_protocol.records import Record


@dataclass(frozen=True, kw_only=True)
class Histogram(Record):
    buckets: dict[str, int]
    """Each counts the observations above the bound before it, up to its own."""
    sum: float


@dataclass(frozen=True, kw_only=True)
class QueueDetails(QueueLoad):
    handed_back: int
    missing: int
    unkept: int
    """Results for which a full Redis had no room."""
    rate_limited: int
    """Jobs that wait in RQ's rate limits. They are not `waiting`, as no further worker would get one."""
    handed_back_repeatedly: int
    runs_skipped: int
    lateness: Histogram
    duration: Histogram


@dataclass(frozen=True, kw_only=True)
class ProcessDetails(ProcessLoad):
    pool: str
    problem: str
    version: str | None
    features: list[str]
    """During an upgrade, the old operator takes a worker that lacks one of these for too old to serve."""


@dataclass(frozen=True, kw_only=True)
class DetailedLoad(Load):
    queues: dict[str, QueueDetails]
    workers: list[ProcessDetails]
