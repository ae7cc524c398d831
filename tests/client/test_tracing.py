"""OpenTelemetry's RQ instrumentation follows a job from DelayedQueue as it does one from rq.Queue."""

import json

import pytest

TRACING = """
import os
from contextlib import suppress
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry_instrumentation_rq import RQInstrumentor

exporter = ConsoleSpanExporter(out=open("spans", "a"), formatter=lambda span: span.to_json(None) + "\\n")
trace.set_tracer_provider(TracerProvider())
trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter))
# On rq 3 it stops at the callbacks' methods, which have moved. By then it has patched all that matters here.
with suppress(AttributeError):
    if os.environ.get("THIRD_PARTY") != "off":
        RQInstrumentor().instrument()
"""
PRODUCER = """
import os
from datetime import UTC, datetime, timedelta
import pytest, redis, rq
from rq_delayed import DelayedQueue, DuplicateJobError

connection = redis.Redis.from_url(os.environ["RQ_REDIS_URL"])
queue, due, call = DelayedQueue(connection=connection), datetime(2020, 1, 1, 0, 0, 0, 5000, UTC), "os.getpid"
queue.enqueue_in(timedelta(0), call).delete()  # before the instrumentation
import tracing
span = tracing.trace.get_tracer("shop").start_as_current_span

with span("stock"):
    rq.Queue(connection=connection).enqueue_at(due, call)
with span("in"):
    queue.enqueue_in(-timedelta(hours=1), call)
with span("unique"):
    jobs = [queue.enqueue_at(due, call, job_id="once", unique=True, ttl=600)]
with span("many"):
    jobs += queue.enqueue_many_at([(due, queue.prepare_data(call))])
with span("pipeline"), connection.pipeline() as pipeline:
    jobs.append(queue.enqueue_at(due, call, pipeline=pipeline, ttl=600))
    assert queue.scheduled_job_registry.count == 4
    pipeline.execute()
with span("refused"), pytest.raises(DuplicateJobError):
    queue.enqueue_at(due, call, job_id="once", unique=True)

for job in jobs:
    assert (queue.scheduled_job_registry.get_scheduled_time(job), connection.ttl(job.key)) == (due, -1)
"""


def test_each_way_to_delay_a_job_gives_one_trace(rig):
    (rig.folder / "tracing.py").write_text(TRACING)
    assert rig.python("-c", PRODUCER).exit_code() == 0
    rig.burst("--with-timer", "--preload", "tracing")

    traces = {}
    for span in map(json.loads, (rig.folder / "spans").read_text().splitlines()):
        traces.setdefault(span["context"]["trace_id"], []).append(span)
    by_root = {
        next(span["name"] for span in spans if not span["parent_id"]): sorted(
            (span["name"], span["status"]["status_code"]) for span in spans if span["parent_id"]
        )
        for spans in traces.values()
    }
    stock = by_root.pop("stock")
    assert {("schedule default", "OK"), ("consume default", "OK"), ("perform", "OK")} <= set(stock)
    assert by_root.pop("refused") == [("schedule default", "ERROR")]
    assert by_root == dict.fromkeys(["in", "unique", "many", "pipeline"], stock)


ONE_JOB = """
import os, redis, rq, tracing
from rq_delayed import DelayedQueue

queue = DelayedQueue(connection=redis.Redis.from_url(os.environ["RQ_REDIS_URL"]))
with tracing.trace.get_tracer("shop").start_as_current_span("request"):
    with queue.batch(on_complete=queue.prepare_data("os.getpid")) as batch:
        batch.enqueue("math.sqrt", -1, retry=rq.Retry(1))
"""


@pytest.mark.parametrize(
    ("producer", "worker", "send", "run"),
    [("", "off", "publish", "process"), ("off", "", "send", "consume"), ("", "", "publish", "consume")],
)
def test_with_it_on_either_side_or_both_a_trace_is_neither_split_nor_doubled(
    rig, producer, worker, send, run
):
    (rig.folder / "tracing.py").write_text(TRACING)
    assert rig.python("-c", ONE_JOB, env={"THIRD_PARTY": producer}).exit_code() == 0
    rig.burst("--preload", "tracing", env={"THIRD_PARTY": worker})

    spans = list(map(json.loads, (rig.folder / "spans").read_text().splitlines()))
    assert len({span["context"]["trace_id"] for span in spans}) == 1
    operations = [span["name"].split()[0] for span in spans]
    assert [each for each in operations if each in ("send", "process", "consume")] == (
        [send] * (send == "send") + [run] * 3
    )
    assert send in operations
