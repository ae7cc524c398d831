import pytest
from rq import Retry

from support import jobs
from support.kinds import LASTING

APP = "compat.sentry_app"


@pytest.mark.parametrize("flags", [(), ("--concurrency", "3"), LASTING])
def test_each_failure_is_reported_once_with_its_own_tags_before_the_process_exits(rig, queue, journal, flags):
    queue.enqueue(jobs.note, "good")
    queue.enqueue(jobs.gated, "late", job_id="late", job_timeout=1)
    queue.enqueue(f"{APP}.tag_and_fail", "plain", job_id="plain")
    queue.enqueue(f"{APP}.tag_and_fail_async", "async", job_id="async")
    queue.enqueue(f"{APP}.tag_and_fail", "retried", job_id="retried", retry=Retry(2))
    worker = rig.burst("--preload", APP, *flags)

    assert "perform_job is overridden or patched" in worker.log
    assert sorted((event.name, event.kind, sorted(event.tags)) for event in journal.entries("sentry")) == [
        ("async", "ValueError", ["app", "async"]),
        ("late", "JobTimeoutException", ["app"]),
        ("plain", "ValueError", ["app", "plain"]),
        ("retried", "ValueError", ["app", "retried"]),
    ]


def test_a_job_that_keeps_killing_its_process_is_reported_once(rig, queue, journal):
    job = queue.enqueue(jobs.hard_exit, "crash")
    rig.burst("--preload", APP, "--max-crashes", "2")
    assert [(event.name, event.kind) for event in journal.entries("sentry")] == [(job.id, "JobCrashedError")]


def test_a_sentry_that_only_a_jobs_module_sets_up_reports_too(rig, queue, journal):
    for name in "ab":
        queue.enqueue(f"{APP}.tag_and_fail", name, job_id=name)
    rig.burst()
    assert journal.names("sentry") == ["a", "b"]


@pytest.mark.parametrize("flags", [(), ("--max-jobs-per-process", 0)])
def test_a_snooze_or_a_hand_back_is_no_event_and_fails_no_span(rig, queue, journal, flags):
    for function in ("snooze", "fail", "export"):
        queue.enqueue(f"compat.sentry_spans_app.{function}")
    worker = rig.worker("--preload", "compat.sentry_spans_app", *flags)
    journal.wait("exporting")
    worker.stop()
    statuses = {span.name: span.status for span in journal.entries("span")}
    assert {statuses[name] for name in ("snooze", "in snooze", "export", "in export")} == {"ok"}
    assert (statuses["in fail"], journal.names("sentry")) == ("error", ["KeyError"])
