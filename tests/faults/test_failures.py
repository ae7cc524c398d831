"""A failure is recorded once, with its true cause, and retried when it should be."""

import os
import signal

import pytest
from rq import Callback, Queue, Repeat, Retry
from rq.command import send_stop_job_command

from faults import failures_app as app
from faults.checks import due_of, error_of, has_ended, redis_now
from support import jobs
from support.waiting import wait_for

APP, BROKEN = "faults.failures_app", "faults.broken_app"
HOSTED = ("--worker-class", "support.apps.WrappingWorker")


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        (app.fail_on_a_file_name, {}, "ValueError: caf"),
        (app.fail_on_a_file_name_async, {}, "ValueError: caf"),
        (jobs.note, {"on_success": Callback(app.raise_a_file_name)}, "RuntimeError: caf"),
        (app.describe_with_a_file_name, {}, "ValueError: odd"),
        (app.fail_unprintably, {}, "UnprintableError"),
    ],
    ids=["function", "coroutine", "callback", "description", "no text"],
)
def test_an_error_whose_text_is_not_utf_8_is_one_failure_with_its_cause(
    rig, queue, journal, function, options, cause
):
    neighbours = [queue.enqueue(jobs.gated, name) for name in "ab"]
    rig.worker("--concurrency", 3)
    journal.wait("start", count=2)

    job = queue.enqueue(function, "odd", **options)
    wait_for(lambda: has_ended(job) or len(journal.entries("start")) > 3, message="the job has not ended")
    journal.open()

    assert set(journal.names("start")[3:]) == set(), "these ran again"
    rig.wait_status("finished", *neighbours)
    assert (job.get_status(), len(job.results())) == ("failed", 1)
    assert cause in error_of(job)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (("--exception-handler", f"{APP}.raise_in_turn"), {}),
        (("--exception-handler", f"{APP}.raise_in_turn", *HOSTED), {}),
        ((), {"on_failure": Callback(app.raise_in_turn)}),
    ],
    ids=["handler", "handler of a worker class", "failure callback"],
)
def test_a_handler_or_callback_that_raises_costs_the_job_no_retry(rig, queue, journal, flags, options):
    job = queue.enqueue(jobs.fail, "a", retry=Retry(3), **options)
    rig.burst(*flags)
    assert (len(journal.entries("start")), len(journal.entries("raised in turn"))) == (4, 4)
    assert job.get_status() == "failed"


@pytest.mark.parametrize(
    ("worker_class", "function", "endings"),
    [
        ("SkipsFailure", jobs.fail, {"failed"}),
        ("RaisesOnFailure", jobs.fail, {"failed"}),
        ("SkipsSuccess", jobs.note, {"finished", "failed"}),
        ("SkipsRetry", app.ask_for_retry, {"failed"}),
    ],
    ids=["skips failure", "raises on failure", "skips success", "skips retry"],
)
def test_an_attempt_ends_though_the_worker_class_records_nothing(rig, queue, worker_class, function, endings):
    job = queue.enqueue(function, "a")
    worker = rig.worker("--worker-class", f"{APP}.{worker_class}", "--on-interrupt", "fail")

    wait_for(lambda: has_ended(job), message="the job has not ended")
    worker.stop()

    assert job.get_status() in endings
    assert (queue.job_ids, rig.leftovers()) == ([], [])


@pytest.mark.parametrize("flags", [(), HOSTED], ids=["plain", "worker class"])
def test_the_error_of_a_job_names_the_dependency_that_its_module_lacks(rig, queue, flags):
    function, method = (queue.enqueue(f"{BROKEN}.{name}") for name in ("export", "Report.export"))
    rig.burst(*flags)
    assert "not_installed" in error_of(function)
    assert "not_installed" in error_of(method)


@pytest.mark.parametrize(("option", "function"), [("on_success", jobs.note), ("on_failure", jobs.fail)])
def test_the_dependency_that_a_callbacks_module_lacks_is_named(rig, queue, option, function):
    job = queue.enqueue(function, "a", **{option: Callback(f"{BROKEN}.alert")})
    worker = rig.burst()
    assert has_ended(job)
    assert "not_installed" in worker.log + (error_of(job) or "")


@pytest.mark.parametrize(
    ("flag", "path"),
    [
        ("--preload", BROKEN),
        ("--preload", f"{BROKEN}:start_up"),
        ("--job-context", f"{BROKEN}.transaction"),
        ("--exception-handler", f"{BROKEN}.alert"),
        ("--worker-class", f"{BROKEN}.Worker"),
        ("--job-class", f"{BROKEN}.Job"),
        ("--queue-class", f"{BROKEN}.Queue"),
        ("--serializer", f"{BROKEN}.Serializer"),
    ],
)
def test_a_worker_that_cannot_start_names_the_dependency_that_the_app_lacks(rig, flag, path):
    worker = rig.command("worker", "--burst", flag, path)
    assert worker.exit_code() == 1
    assert "not_installed" in worker.log


def burst_with_clock(rig, skew):
    """Returns Redis's time before and after it."""
    began = redis_now(rig)
    rig.burst("--preload", "faults.skewed_clock", env={"CLOCK_SKEW": str(skew)})
    return began, redis_now(rig)


@pytest.mark.parametrize("skew", [-120, 120], ids=["behind", "ahead"])
def test_retries_and_repeats_are_due_by_the_clock_of_redis(rig, queue, skew):
    waiting = [
        queue.enqueue(jobs.fail, "retried", retry=Retry(1, 60)),
        queue.enqueue(jobs.note, "repeated", repeat=Repeat(1, 60)),
        queue.enqueue(app.ask_for_retry, "asked", 60),
    ]
    began, ended = burst_with_clock(rig, skew)
    for job in waiting:
        assert 60 <= due_of(rig, job) - began <= ended - began + 61


def test_results_and_failures_leave_their_registries_by_the_clock_of_redis(rig, queue):
    kept = [
        ("finished", queue.enqueue(jobs.note, "plain", result_ttl=100)),
        ("finished", queue.enqueue(jobs.note, "rich", result_ttl=100, on_success=Callback(jobs.on_success))),
        ("failed", queue.enqueue(jobs.fail, "failed", failure_ttl=100)),
    ]
    began, ended = burst_with_clock(rig, -120)
    for registry, job in kept:
        assert 99 <= rig.redis.zscore(f"rq:{registry}:default", job.id) - began <= ended - began + 101


@pytest.mark.parametrize(
    ("flag", "given", "at_fault"),
    [
        ("--job-class", "PrefixedJob", "PrefixedJob"),
        ("--queue-class", "PrefixedQueue", "PrefixedQueue"),
        ("--worker-class", "WorkerOfOwnJobs", "PrefixedJob"),
        ("--worker-class", "WorkerOfOwnQueues", "PrefixedQueue"),
    ],
)
def test_a_class_with_a_key_prefix_of_its_own_is_refused_before_any_job_is_taken(rig, flag, given, at_fault):
    if at_fault == "PrefixedJob":
        queue = Queue(connection=rig.redis, job_class=app.PrefixedJob)
    else:
        queue = app.PrefixedQueue(connection=rig.redis)
    job = queue.enqueue(jobs.note, "a")

    worker = rig.command("worker", "--burst", flag, f"{APP}.{given}")

    assert (worker.exit_code(), queue.job_ids) == (1, [job.id])
    assert len([line for line in worker.log.splitlines() if at_fault in line]) == 1
    assert "Traceback" not in worker.log


@pytest.mark.parametrize("concurrency", [1, 2])
def test_an_exception_that_is_false_fails_its_job(rig, queue, concurrency):
    raising = [queue.enqueue(app.raise_false) for _ in range(4)]
    rig.burst("--concurrency", concurrency)
    assert all("NoErrors" in error_of(job) for job in raising)


def test_a_worker_class_may_perform_a_job_on_a_thread_of_its_own(rig, queue):
    good, bad = queue.enqueue(jobs.note, "good"), queue.enqueue(jobs.fail, "bad")
    rig.burst("--worker-class", f"{APP}.ThreadedWorker")
    assert (good.get_status(), bad.get_status()) == ("finished", "failed")


@pytest.mark.parametrize("callback", ["on_success", "on_failure"])
def test_a_callback_that_hangs_on_a_thread_costs_its_job_one_try_and_is_named(rig, queue, journal, callback):
    function = jobs.note if callback == "on_success" else jobs.fail
    job = queue.enqueue(function, "the cause", retry=Retry(1), **{callback: Callback(app.hang, timeout=1)})
    rig.worker("--concurrency", 2, "--stop-timeout", 0.2)
    rig.wait_status("failed", job)
    assert journal.names("start") == ["the cause", "callback"] * 2
    assert "A callback exceeded its timeout (1 seconds)" in error_of(job)
    assert ("ValueError: the cause" in error_of(job)) == (callback == "on_failure")


def test_meta_that_cannot_be_stored_costs_no_retry(rig, queue, journal):
    job = queue.enqueue(app.spoil_meta_and_fail, retry=Retry(1))
    rig.burst()
    assert (len(journal.entries("start")), error_of(job).splitlines()[-1]) == (2, "ValueError: spoilt")


def test_a_job_that_was_told_to_stop_stays_stopped_if_its_process_dies_first(rig, queue, journal):
    job = queue.enqueue(jobs.sleep_in_c, "deaf")
    rig.worker("--concurrency", 2, "--stop-timeout", 600)
    (start,) = journal.wait("start")
    (execution,) = job.get_executions()
    send_stop_job_command(rig.redis, job.id)
    wait_for(lambda: rig.redis.hexists(execution.key, "dq:v1:verdict"))
    os.kill(start.pid, signal.SIGKILL)
    rig.wait_status("stopped", job)
    assert len(journal.entries("start")) == 1
