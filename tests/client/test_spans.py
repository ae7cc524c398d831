"""Our own spans, with the real OpenTelemetry SDK."""

from contextlib import closing

import pytest
from rq.command import send_stop_job_command

from support import jobs
from support.manual import ROOT, check_python_examples
from support.rig import Rig

APP = "client.traced_app"
PRELOAD = ("--preload", APP)
SEND, PROCESS = "send default", "process default"


class Traces:
    def __init__(self, journal):
        self.spans = journal.entries("span")

    def one(self, name, job_id=None):
        found = [span for span in self.spans if span.name == name]
        return next(span for span in found if job_id in (None, span.attributes.get("messaging.message.id")))

    def of(self, member):
        return [span for span in self.spans if span.trace == member.trace]

    def shape(self, member):
        """Its trace as nested lists, with each run's outcome in place of its name."""

        def below(parent):
            children = [span for span in self.of(member) if span.parent == parent]
            return sorted([label(span), *below(span.id)] for span in children)

        def label(span):
            return span.attributes.get("rq.job.outcome", span.name) + "!" * (span.status == "ERROR")

        [root] = below(None)
        assert str(root).count("[") == len(self.of(member)), "a span's parent is missing"
        return root


@pytest.fixture(
    scope="module",
    params=[
        (),
        ("--concurrency", 4),
        ("--max-jobs-per-process", 0, "--job-class", "support.apps.StampingJob"),
    ],
    ids=["a process for each job", "threads and tasks", "the app's job class"],
)
def traces(request, tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("spans"))) as rig:
        assert rig.python("-m", "client.traced_producer").exit_code() == 0
        rig.burst("--with-timer", *PRELOAD, *request.param)
        return Traces(rig.journal)


WORKED = ["finished", ["work"]]
SHAPES = {
    "retry": [[SEND, ["finished"], ["retried!"]]],
    "snooze": [[SEND, ["finished"], ["snoozed", ["work"]]]],
    "leak": [[SEND, ["finished"]]],
    "dependent": [[SEND, WORKED]],
    "many": [[SEND, WORKED, WORKED]] * 2,
    "debounced away": [[SEND]],
    "debounce": [[SEND, WORKED]],
    "refused": [[SEND + "!"]],
    "made": [[SEND, WORKED]],
    "replaced": [[SEND]],
    "awaited batch": [["create default", WORKED, [SEND, WORKED]]],
    "stock": [],
    "schedule": [],
    **{f"async {number}": [[SEND, ["failed!"]], [SEND, WORKED]] for number in range(12)},
}


def test_one_trace_joins_a_request_and_every_run_of_its_jobs(traces):
    for request, shape in SHAPES.items():
        assert traces.shape(traces.one(request)) == [request, *shape]
    assert len({span.id for span in traces.spans}) == len(traces.spans)


def test_a_batch_is_one_trace_with_its_members_their_members_and_its_callbacks(traces):
    [batch] = [span for span in traces.spans if span.name == "create default" and not span.parent]
    members = [[SEND, ["finished", [SEND, WORKED]]], [SEND, WORKED]]
    assert traces.shape(batch) == ["create default", WORKED, WORKED, *members]
    runs = [span for span in traces.of(batch) if span.name == PROCESS]
    assert {span.attributes["rq.batch.id"] for span in runs} == {batch.attributes["rq.batch.id"]}


def test_a_job_that_comes_with_no_context_starts_a_trace_which_its_retry_joins(traces):
    assert traces.shape(traces.one(PROCESS, "stock")) == ["retried!", ["finished"]]
    assert traces.shape(traces.one(PROCESS, "reused")) == WORKED
    assert traces.shape(traces.one(PROCESS, "damaged")) == WORKED
    roots = [span for span in traces.spans if span.name == PROCESS and not span.parent]
    functions = sorted(span.attributes["code.function.name"].removeprefix(APP) for span in roots)
    assert functions == [".Report.handle", ".fail_once", ".work", ".work"]  # the first is the schedule's


def test_a_dependent_links_to_its_parent(traces):
    for job_id in ("dependent", "awaited"):
        assert traces.one(SEND, job_id).links == [traces.one(SEND, "parent").id]


def test_baggage_reaches_its_own_job_and_no_other(traces):
    requests = {span.trace: span.name[6:] for span in traces.spans if span.name.startswith("async ")}
    for span in traces.spans:
        assert span.attributes.get("tenant") in (None, requests.get(span.trace, ""))


def test_spans_follow_the_conventions_and_hold_no_argument(traces):
    send = traces.one(SEND, "pay")
    [run] = [span for span in traces.of(send) if span.status == "ERROR"]
    for span, operation, kind in ((send, "send", "PRODUCER"), (run, "process", "CONSUMER")):
        expected = {
            "messaging.system": "rq",
            "messaging.operation.name": operation,
            "messaging.operation.type": operation,
            "messaging.destination.name": "default",
            "messaging.message.id": "pay",
            "code.function.name": f"{APP}.fail_once",
        }
        assert (span.kind, span.attributes | expected) == (kind, span.attributes)
    assert send.attributes["server.address"] == "127.0.0.1"
    assert (run.links, run.attributes["error.type"]) == ([send.id], "ValueError")
    assert run.events[0]["exception.stacktrace"].endswith("in fail_once\nValueError")
    assert traces.one(SEND, "parent").attributes["code.function.name"] == f"{APP}.Report.handle"
    many = [span for span in traces.of(traces.one("many")) if span.name == SEND]
    assert [span.attributes["messaging.batch.message_count"] for span in many] == [2, 2]
    assert "4111-1111" not in str(traces.spans)


@pytest.mark.parametrize("flags", [(), ("--concurrency", 2)])
def test_a_hand_back_is_no_error_and_the_next_run_joins_its_trace(rig, journal, flags):
    rig.stock_queue().enqueue(f"{APP}.export")
    worker = rig.worker(*PRELOAD, *flags)
    journal.wait("exporting")
    worker.stop()
    rig.burst(*PRELOAD, *flags)
    traces = Traces(journal)
    assert traces.shape(traces.one(PROCESS)) == ["handed_back", ["finished"]]


def test_a_job_that_will_not_stop_still_has_its_span(rig, queue, journal):
    job = queue.enqueue(f"{APP}.refuse_to_stop", job_timeout=1)
    worker = rig.worker(*PRELOAD, "--stop-timeout", 0.1)
    rig.wait_status("failed", job)
    worker.stop()
    ends = [
        (span.attributes["rq.job.outcome"], span.attributes["error.type"]) for span in journal.entries("span")
    ]
    assert ends == [("abandoned", "abandoned"), ("failed", "rq.timeouts.JobTimeoutException")]


def test_a_stop_is_an_error_and_a_wait_for_code_is_none(rig, queue, journal):
    queue.enqueue("not_deployed.yet")
    stopped = queue.enqueue(f"{APP}.export")
    worker = rig.worker(*PRELOAD, "--unwind", "--wait-for-code", "1h")
    journal.wait("exporting")
    send_stop_job_command(rig.redis, stopped.id)
    rig.wait_status("stopped", stopped)
    worker.stop()
    ends = {span.attributes["rq.job.outcome"]: span.status for span in journal.entries("span")}
    assert ends == {"missing_code": "UNSET", "stopped": "ERROR"}


ADD_AND_RUN = """
import os, redis, sys
from rq_delayed import DelayedQueue
from rq_delayed.testing import TestWorker
queue = DelayedQueue(connection=redis.Redis.from_url(os.environ["RQ_REDIS_URL"]))
with TestWorker(queue) as worker:
    job = queue.enqueue("os.getpid")
    assert not queue.connection.hexists(job.key, "dq:v1:trace")
    worker.run()
    assert worker.result(job)
assert "rq_delayed.tracing.tracer" not in sys.modules or "OTEL_SDK_DISABLED" in os.environ
"""


@pytest.mark.parametrize(
    ("before", "env"),
    [
        ("import sys; sys.modules['opentelemetry'] = None", {}),  # as if it were not installed
        ("import opentelemetry.trace", {}),
        (f"import {APP}", {"OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "redis, rq-delayed"}),
        (f"import {APP}", {"OTEL_SDK_DISABLED": "true"}),
        (f"import {APP}", {"OTEL_PROPAGATORS": "missing"}),
    ],
)
def test_without_an_sdk_or_when_turned_off_nothing_is_traced(rig, journal, before, env):
    assert rig.python("-c", before + ADD_AND_RUN, env=env).exit_code() == 0
    assert journal.entries("span") == []


def test_a_job_whose_names_are_no_utf_8_gets_a_span_that_can_be_exported(rig, queue, journal):
    job = queue.enqueue(jobs.identity, 1)
    rig.redis.rename(job.key, b"rq:job:caf\xe9")
    rig.redis.lset(queue.key, 0, b"caf\xe9")
    rig.burst(*PRELOAD)
    assert journal.entries("span")[0].attributes["messaging.message.id"].encode() == rb"caf\udce9"


def test_the_manuals_example(rig):
    check_python_examples(rig, [ROOT / "docs/how-to/tracing.md"])
