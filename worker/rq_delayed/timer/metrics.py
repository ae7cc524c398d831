"""A reading of the load, as Prometheus metrics. It all comes from Redis, so every timer reports the same."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import Metric

from rq_delayed.model.text import raw
from rq_delayed.system.http import Response
from rq_delayed.timer.metric_names import METRICS, PREFIX
from rq_delayed_protocol.concerns import Concern
from rq_delayed_protocol.details import DetailedLoad, ProcessDetails, QueueDetails
from rq_delayed_protocol.load import Flow, Memory, ScheduleReport, UnservedQueue
from rq_delayed_protocol.rules import Rate

COUNTERS = ("finished", "failed", "snoozed", "handed_back", "recovered", "missing", "unkept")
HISTOGRAMS = ("lateness", "duration")
HOLDS = ("paused", "snoozed", "concurrency", "rate", "keys")


def metrics_response(reading: DetailedLoad | None, *, is_writable: bool) -> Response:
    return Response(200, generate_latest(_Collector(reading, is_writable)), CONTENT_TYPE_LATEST)


@dataclass
class _Collector:
    reading: DetailedLoad | None
    is_writable: bool

    def collect(self) -> Iterator[Metric]:
        yield _single("redis_up", bool(self.reading))
        if self.reading:
            yield _single("redis_writable", self.is_writable)
            cant_save = any(warning.reason == "RedisSaveFailing" for warning in self.reading.warnings)
            yield _single("redis_save_failing", cant_save)
            if self.reading.concerns is not None:
                yield from _health_metrics(self.reading.concerns)
            yield from _memory_metrics(self.reading.memory)
            yield from _queue_metrics(self.reading.queues)
            yield from _flow_metrics(self.reading.queues)
            yield from _unserved_metrics(self.reading.unserved)
            yield from _worker_metrics(self.reading.workers)
            yield from _schedule_metrics(self.reading.schedules)


def _family(name: str, samples: Iterable[tuple[list[str], float]]) -> Metric:
    family = METRICS[name].family(PREFIX + name)
    for values, number in samples:
        family.add_metric(list(map(_label, values)), number)
    filled: Metric = family
    return filled


def _single(name: str, value: float) -> Metric:
    return _family(name, [([], value)])


def _label(name: str) -> str:
    """One label that isn't UTF-8 would spoil the whole page."""
    return raw(name).decode(errors="backslashreplace")


def _health_metrics(concerns: list[Concern]) -> Iterator[Metric]:
    yield _single("healthy", not concerns)
    samples = dict.fromkeys((each.code, each.kind, each.subject) for each in concerns)  # names are cut short
    yield _family("concern", ((list(labels), 1) for labels in samples))


def _memory_metrics(memory: Memory) -> Iterator[Metric]:
    yield _single("redis_memory_used_bytes", memory.used)
    yield _single("redis_memory_limit_bytes", memory.limit)
    yield _single("redis_full", memory.is_full)


def _unserved_metrics(queues: list[UnservedQueue]) -> Iterator[Metric]:
    yield _single("unserved_queues", len(queues))
    jobs = [
        ([each.name, state], getattr(each, state)) for each in queues for state in ("scheduled", "waiting")
    ]
    yield _family("unserved_jobs", jobs)


def _queue_metrics(queues: Mapping[str, QueueDetails]) -> Iterator[Metric]:
    def of(field: str) -> list[tuple[list[str], float]]:
        return [([name], getattr(queue, field)) for name, queue in queues.items()]

    states = ("scheduled", "waiting", "running")
    yield _family("jobs", [([*name, state], count) for state in states for name, count in of(state)])
    yield _family("jobs_rate_limited", of("rate_limited"))
    yield _family("failed_registry_jobs", of("failed_jobs"))
    yield _family("jobs_handed_back_repeatedly", of("handed_back_repeatedly"))
    for field in ("oldest_wait_seconds", "stored_schedules", "runs_missed", "runs_skipped"):
        yield _family(field, of(field))
    for field in COUNTERS:
        yield _family(f"jobs_{field}", of(field))
    for field in HISTOGRAMS:
        metric = f"job_{field}_seconds"
        family = METRICS[metric].family(PREFIX + metric)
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
    yield _family("jobs_held", held)

    def gauge(name: str, value_of: Callable[[Flow], float | None]) -> Metric:
        values = [([queue], value) for queue, flow in flows.items() if (value := value_of(flow)) is not None]
        return _family(name, values)

    yield gauge("queue_held", lambda flow: bool(flow.held_by))
    yield gauge("queue_paused", lambda flow: bool(flow.paused_by))
    yield gauge("queue_keys", lambda flow: flow.keys)
    yield gauge("queue_rate_limit", lambda flow: flow.starts_per_second)
    yield gauge("queue_concurrency_limit", lambda flow: flow.concurrency)
    yield gauge("queue_key_rate_limit", _key_starts_per_second)
    yield gauge("queue_key_concurrency_limit", lambda flow: flow.key_concurrency)


def _key_starts_per_second(flow: Flow) -> float | None:
    rate = Rate.parse(flow.key_rate) if flow.key_rate else None
    return rate.starts / rate.seconds if rate else None


def _worker_metrics(workers: list[ProcessDetails]) -> Iterator[Metric]:
    pools = sorted({worker.pool for worker in workers})
    slots = [([pool], sum(each.slots for each in workers if each.pool == pool)) for pool in pools]
    yield _family("worker_slots", slots)


def _schedule_metrics(schedules: list[ScheduleReport]) -> Iterator[Metric]:
    skips = [([each.name], each.skipped) for each in schedules if each.skipped is not None]
    yield _family("schedule_skipped", skips)
    misses = [([each.name], each.missed) for each in schedules if each.missed is not None]
    yield _family("schedule_missed", misses)
    runs = [
        ([each.name], datetime.fromisoformat(each.last_run).timestamp())
        for each in schedules
        if each.last_run
    ]
    yield _family("schedule_last_run_timestamp_seconds", runs)
