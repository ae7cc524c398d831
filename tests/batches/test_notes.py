"""A job's progress and its own log."""

from decimal import Decimal

import pytest
from rq import Retry
from rq.exceptions import NoSuchJobError

from batches import app
from rq_delayed import progress
from rq_delayed.testing import TestWorker
from support import jobs
from support.waiting import wait_for

LASTING = ["--concurrency", 8]
KINDS = pytest.mark.parametrize("flags", [[], LASTING], ids=["a process each", "lasting"])


def told(queue, job):
    found = queue.progress(job)
    return found and (found.done, found.total)


@KINDS
@pytest.mark.parametrize("function", [app.report, app.report_async])
def test_the_app_reads_each_report_and_the_last_stays(rig, queue, journal, run, flags, function):
    job = queue.enqueue(function, "a")
    assert queue.progress(job) is None
    rig.worker(*flags)

    wait_for(lambda: told(queue, job) == (1, 3))
    journal.open("second")
    wait_for(lambda: told(queue, job) == (2, 3))
    journal.open()
    rig.wait_status("finished", job)

    last = queue.progress(job.id)
    assert (last.fraction, last.message, job.get_meta()) == (1, "<b>a</b> password=hunter2", {})
    assert "3 of 3: <b>a</b> password=***" in run("show", job.id)
    assert queue.progress(rig.stock_queue("other").enqueue(jobs.note, job_id=job.id)) is None


@KINDS
def test_a_tight_loop_writes_seldom_and_not_once_its_job_is_gone(rig, queue, journal, flags):
    job = queue.enqueue(app.report_in_a_loop)
    worker = rig.worker(*flags)
    first = wait_for(lambda: queue.progress(job))
    second = wait_for(lambda: (found := queue.progress(job)) != first and found)
    assert (second.at - first.at).total_seconds() >= 0.24

    job.delete()
    rig.wait_for_renewal()
    journal.open()
    worker.stop()

    assert not rig.redis.exists(job.key)
    with pytest.raises(NoSuchJobError):
        queue.progress(job)


def test_a_test_worker_stores_it_and_outside_a_job_it_only_checks(queue):
    with TestWorker(queue) as worker:
        job = queue.enqueue(progress, 0.5, Decimal(2))
        worker.run()
    assert (told(queue, job), queue.progress(job).fraction, progress(1)) == ((0.5, 2), 0.25, None)
    for arguments, cause in [
        (["1"], "a number as done"),
        ([True], "a number as done"),
        ([Decimal("NaN")], "done from 0"),
        ([-1], "done from 0"),
        ([1, float("nan")], "total from 0"),
        ([1, 10**400], "total from 0"),
        ([1, 2, b"a"], "text as its message"),
        ([1, 2, "x" * 1001], "up to 1,000 characters"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            progress(*arguments)


def logs_of(ask, job):
    return [attempt["log"] for attempt in ask("show", job.id)["attempts"]]


@pytest.mark.parametrize("flags", [["--processes", 4], LASTING], ids=["a process each", "lasting"])
def test_jobs_that_run_at_once_each_keep_only_their_own_lines_masked(rig, queue, ask, flags):
    functions = [app.log_and_fail, app.log_and_fail_async] * 2
    failing = {f"job-{n}": queue.enqueue(each, f"job-{n}", 3) for n, each in enumerate(functions)}
    rig.worker(*flags)
    rig.wait_status("failed", *failing.values())

    for name, job in failing.items():
        [log] = logs_of(ask, job)
        assert [line.split(" ", 2)[2] for line in log.splitlines()[:3]] == [
            f"INFO batches.app: {name} first, token=***",
            f"WARNING batches.app: {name} from a thread",
            f"ERROR batches.app: {name} last",
        ]
        assert ("KeyError" in log) == (job.func is app.log_and_fail)
        assert (log.count("batches.app:"), b"hunter2" in rig.redis.hget(job.key, "dq:v1:log")) == (3, False)
    assert ask("show", job.id, "--hide-arguments")["attempts"][0]["log"] == "(hidden)"


@pytest.mark.parametrize(("keep", "kept"), [("failed", [1, 0]), ("all", [1, 1]), ("none", [0, 0])])
def test_a_flag_says_whose_logs_are_kept(rig, queue, ask, keep, kept):
    made = [queue.enqueue(app.log_and_fail, "a", fails=fails) for fails in (True, False)]
    rig.burst("--keep-logs", keep)
    assert [bool(*logs_of(ask, job)) for job in made] == kept


@KINDS
def test_only_the_last_16_kib_are_kept_and_a_timeout_and_a_retry_keep_theirs(rig, queue, run, ask, flags):
    flood, hung = queue.enqueue(app.log_a_flood), queue.enqueue(app.log_and_hang, job_timeout=1)
    retried = queue.enqueue(app.log_and_fail, "a", retry=Retry(1, 3600))
    rig.burst(*flags)

    [log] = logs_of(ask, flood)
    assert (log[0], "line 4999 é" in log, log.endswith("x…")) == ("…", True, True)
    assert 12_000 < len(log.encode()) <= 16 * 1024
    assert "\x1b" not in run("show", flood.id)
    assert "before the timeout" in logs_of(ask, hung)[0]
    assert (retried.get_status(), "a last" in logs_of(ask, retried)[0]) == ("scheduled", True)


@KINDS
def test_a_thread_that_others_could_share_logs_for_no_job_and_the_apps_redaction_holds(
    rig, queue, ask, flags
):
    threaded = queue.enqueue(app.log_on_a_bare_thread)
    rig.burst(*flags)
    redacted = queue.enqueue(app.log_through_a_redacting_handler)
    rig.burst(*flags)
    assert bool(*logs_of(ask, threaded)) == (flags != LASTING)
    assert logs_of(ask, redacted)[0].split(" ", 2)[2] == "card ####"
