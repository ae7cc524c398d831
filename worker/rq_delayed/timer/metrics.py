"""A reading of the load, as Prometheus metrics. It all comes from Redis, so every timer reports the same."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from rq_delayed.model.text import raw
from rq_delayed.system.http import Response
from rq_delayed_protocol.concerns import Concern
from rq_delayed_protocol.details import DetailedLoad, ProcessDetails, QueueDetails
from rq_delayed_protocol.load import Flow, Memory, ScheduleReport, UnservedQueue
from rq_delayed_protocol.rules import Rate

COUNTERS = {
    "finished": "Attempts that succeeded.",
    "failed": "Attempts that failed, with those that will be retried.",
    "snoozed": "Attempts that raised Snooze.",
    "handed_back": "Jobs that went back to their queue in a drain, or unstarted.",
    "recovered": "Jobs that went back to their queue after a crash.",
    "missing": "Jobs that had expired or were deleted when their turn came.",
    "unkept": "Jobs whose result a full Redis had no room for.",
}
HISTOGRAMS = {
    "lateness": "From a job's due time, or its enqueueing, to its claim.",
    "duration": "From a job's claim until its outcome is recorded.",
}
HOLDS = ("paused", "snoozed", "concurrency", "rate", "keys")


def metrics_response(reading: DetailedLoad | None, *, is_writable: bool) -> Response:
    return Response(200, generate_latest(_Collector(reading, is_writable)), CONTENT_TYPE_LATEST)


@dataclass
class _Collector:
    reading: DetailedLoad | None
    is_writable: bool

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("rq_delayed_redis_up", "1 if Redis could be read.", value=bool(self.reading))
        if self.reading:
            writable = "0 if Redis refuses writes, for another cause than its maxmemory."
            yield GaugeMetricFamily("rq_delayed_redis_writable", writable, value=self.is_writable)
            cant_save = any(warning.reason == "RedisSaveFailing" for warning in self.reading.warnings)
            failing = "1 if Redis's last snapshot, or the last rewrite of its append-only file, has failed."
            yield GaugeMetricFamily("rq_delayed_redis_save_failing", failing, value=cant_save)
            yield from _health_metrics(self.reading.concerns or [])
            yield from _memory_metrics(self.reading.memory)
            yield from _queue_metrics(self.reading.queues)
            yield from _flow_metrics(self.reading.queues)
            yield from _unserved_metrics(self.reading.unserved)
            yield from _worker_metrics(self.reading.workers)
            yield from _schedule_metrics(self.reading.schedules)


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    description: str,
    labels: list[str],
    samples: Iterable[tuple[list[str], float]],
) -> Metric:
    family = kind(f"rq_delayed_{name}", description, labels=labels)
    for values, number in samples:
        family.add_metric(list(map(_label, values)), number)
    return family


def _label(name: str) -> str:
    """One label that isn't UTF-8 would spoil the whole page."""
    return raw(name).decode(errors="backslashreplace")


def _health_metrics(concerns: list[Concern]) -> Iterator[Metric]:
    yield GaugeMetricFamily("rq_delayed_healthy", "1 if this Redis has no concern.", value=not concerns)
    samples = dict.fromkeys((each.code, each.kind, each.subject) for each in concerns)  # names are cut short
    listed = "1 for each thing that is wrong, up to 100."
    yield _family(
        GaugeMetricFamily,
        "concern",
        listed,
        ["code", "kind", "subject"],
        ((list(labels), 1) for labels in samples),
    )


def _memory_metrics(memory: Memory) -> Iterator[Metric]:
    for name, description, value in (
        ("memory_used_bytes", "What counts towards Redis's maxmemory. 0 if it doesn't tell.", memory.used),
        ("memory_limit_bytes", "Redis's maxmemory. 0 if it has none, or doesn't tell.", memory.limit),
        ("full", "1 if Redis has lately refused a write for want of memory.", memory.is_full),
    ):
        yield GaugeMetricFamily(f"rq_delayed_redis_{name}", description, value=value)


def _unserved_metrics(queues: list[UnservedQueue]) -> Iterator[Metric]:
    nobody = "Queues with jobs that no timer or worker serves, up to 50."
    yield GaugeMetricFamily("rq_delayed_unserved_queues", nobody, value=len(queues))
    jobs = [
        ([each.name, state], getattr(each, state)) for each in queues for state in ("scheduled", "waiting")
    ]
    yield _family(GaugeMetricFamily, "unserved_jobs", "Jobs in those queues.", ["queue", "state"], jobs)


def _queue_metrics(queues: Mapping[str, QueueDetails]) -> Iterator[Metric]:
    def of(field: str) -> list[tuple[list[str], float]]:
        return [([name], getattr(queue, field)) for name, queue in queues.items()]

    states = ("scheduled", "waiting", "running")
    depths = [([*name, state], count) for state in states for name, count in of(state)]
    yield _family(GaugeMetricFamily, "jobs", "Jobs in each state.", ["queue", "state"], depths)
    limited = "Jobs that wait in RQ's rate limits."
    yield _family(GaugeMetricFamily, "jobs_rate_limited", limited, ["queue"], of("rate_limited"))
    kept = "Jobs in RQ's failed registry that have not expired."
    yield _family(GaugeMetricFamily, "failed_registry_jobs", kept, ["queue"], of("failed_jobs"))
    waited = "How long the first job in the queue has waited."
    yield _family(GaugeMetricFamily, "oldest_wait_seconds", waited, ["queue"], of("oldest_wait_seconds"))
    in_vain = "Unfinished jobs that were handed back three times or more with no new checkpoint."
    yield _family(
        GaugeMetricFamily, "jobs_handed_back_repeatedly", in_vain, ["queue"], of("handed_back_repeatedly")
    )
    stored = "Schedules that the app has stored."
    yield _family(GaugeMetricFamily, "stored_schedules", stored, ["queue"], of("stored_schedules"))
    missed = "Due times of the queue's schedules that had no run, as when no timer was running."
    yield _family(CounterMetricFamily, "runs_missed", missed, ["queue"], of("runs_missed"))
    skipped = "Runs of the queue's schedules that were skipped because the last was unfinished."
    yield _family(CounterMetricFamily, "runs_skipped", skipped, ["queue"], of("runs_skipped"))
    for field, description in COUNTERS.items():
        yield _family(CounterMetricFamily, f"jobs_{field}", description, ["queue"], of(field))
    for field, description in HISTOGRAMS.items():
        family = HistogramMetricFamily(f"rq_delayed_job_{field}_seconds", description, labels=["queue"])
        for name, queue in queues.items():
            histogram = getattr(queue, field)
            buckets = histogram.buckets
            cumulative = list(zip(buckets, accumulate(buckets.values()), strict=True))
            family.add_metric([_label(name)], cumulative, histogram.sum)
        yield family


def _flow_metrics(queues: Mapping[str, QueueDetails]) -> Iterator[Metric]:
    flows = {name: queue.flow or Flow() for name, queue in queues.items()}
    held = [
        ([name, reason], queue.waiting if queue.flow.held_by == reason else 0)
        for name, queue in queues.items()
        if queue.flow
        for reason in HOLDS
    ]
    yield _family(
        GaugeMetricFamily, "jobs_held", "Waiting jobs that a rule holds.", ["queue", "reason"], held
    )

    def gauge(name: str, description: str, value_of: Callable[[Flow], float | None]) -> Metric:
        values = [([queue], value) for queue, flow in flows.items() if (value := value_of(flow)) is not None]
        return _family(GaugeMetricFamily, f"queue_{name}", description, ["queue"], values)

    yield gauge("held", "1 if a rule keeps its jobs from starting now.", lambda flow: bool(flow.held_by))
    yield gauge("paused", "1 if the resource or a person pauses it.", lambda flow: bool(flow.paused_by))
    yield gauge("keys", "Keys with jobs waiting.", lambda flow: flow.keys)
    yield gauge("rate_limit", "The most starts a second.", lambda flow: flow.starts_per_second)
    yield gauge("concurrency_limit", "The most jobs at once.", lambda flow: flow.concurrency)
    yield gauge("key_rate_limit", "The most starts a second for each key.", _key_starts_per_second)
    yield gauge(
        "key_concurrency_limit", "The most jobs at once for each key.", lambda flow: flow.key_concurrency
    )


def _key_starts_per_second(flow: Flow) -> float | None:
    rate = Rate.parse(flow.key_rate) if flow.key_rate else None
    return rate.starts / rate.seconds if rate else None


def _worker_metrics(workers: list[ProcessDetails]) -> Iterator[Metric]:
    pools = sorted({worker.pool for worker in workers})
    slots = [([pool], sum(each.slots for each in workers if each.pool == pool)) for pool in pools]
    yield _family(
        GaugeMetricFamily, "worker_slots", "Jobs that live workers can run at once.", ["pool"], slots
    )


def _schedule_metrics(schedules: list[ScheduleReport]) -> Iterator[Metric]:
    skips = [([each.name], each.skipped) for each in schedules if each.skipped is not None]
    skipped = "Runs skipped because the last was unfinished."
    yield _family(CounterMetricFamily, "schedule_skipped", skipped, ["schedule"], skips)
    misses = [([each.name], each.missed) for each in schedules if each.missed is not None]
    yield _family(CounterMetricFamily, "schedule_missed", "Due times that had no run.", ["schedule"], misses)
    runs = [
        ([each.name], datetime.fromisoformat(each.last_run).timestamp())
        for each in schedules
        if each.last_run
    ]
    last = "The due time of the last run."
    yield _family(GaugeMetricFamily, "schedule_last_run_timestamp_seconds", last, ["schedule"], runs)
