"""An id that is enqueued anew while it runs, or that outlives its job."""

import os
import signal
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from rq import Callback, Retry
from rq.job import Job

from faults import reused_ids_app as app
from faults.checks import due_of
from support import jobs
from support.waiting import wait_for

ID = "nightly-report"
CALLBACKS = {"on_success": Callback(jobs.on_success), "on_failure": Callback(jobs.on_failure)}
HANDLER = ("--exception-handler", "support.apps.handle_and_pass_on")
SENTRY = ("--preload", "compat.sentry_app")


def held(rig):
    """The attempts that our workers have not yet ended."""
    return {each for key in rig.redis.scan_iter("rq:dq:v1:held:*") for each in rig.redis.hkeys(key)}


def start_old_run(rig, *flags, fails, **options):
    """Returns the worker, and a function that waits for the attempt to be over."""
    rig.queue.enqueue(app.take_turns, fails, job_id=ID, **options)
    worker = rig.worker(*flags)
    rig.journal.wait("start", "old")
    (attempt,) = held(rig)
    return worker, lambda: wait_for(lambda: attempt not in held(rig), message="the old attempt goes on")


def enqueue_anew(rig, how="a new job"):
    if how == "the same job":  # as rq-scheduler does at each interval
        return rig.stock_queue().enqueue_job(Job.fetch(ID, rig.redis))
    return rig.stock_queue().enqueue(app.take_turns, False, job_id=ID, result_ttl=500)


def assert_new_job_stands(rig, job):
    rig.journal.wait("start", "new")
    assert rig.redis.hget(job.key, "status") == b"started"
    assert rig.redis.ttl(job.key) == -1
    assert not rig.redis.exists("rq:finished:default", "rq:failed:default", "rq:scheduled:default")
    rig.journal.open("new")
    rig.wait_status("finished", job)
    assert (job.return_value(), rig.journal.names("start")) == ("new", ["old", "new"])


def assert_error_was_reported(rig, worker, *more):
    events = ["failure callback", "first handler", *more]
    assert {event: rig.journal.names(event) for event in events} == {event: [ID] for event in events}
    assert f"ValueError: {app.ERROR}" in worker.log


@pytest.mark.parametrize(
    ("fails", "options"),
    [(False, {}), (False, {"result_ttl": 0}), (True, {}), (True, {"retry": Retry(1, 60)})],
    ids=["finishes", "keeps no result", "fails", "would be retried"],
)
def test_a_new_job_that_a_free_slot_has_started_stands_when_the_old_run_ends(rig, journal, fails, options):
    _, wait_for_old_end = start_old_run(rig, "--concurrency", 2, fails=fails, **options)
    job = enqueue_anew(rig)
    journal.wait("start", "new")

    journal.open("old")
    wait_for_old_end()

    assert_new_job_stands(rig, job)


@pytest.mark.parametrize("how", ["a new job", "the same job"])
@pytest.mark.parametrize("starter", ["nobody", "our worker", "a stock worker"])
def test_an_old_run_that_fails_leaves_the_new_job_and_still_reports_its_error(rig, journal, how, starter):
    worker, wait_for_old_end = start_old_run(rig, *HANDLER, *SENTRY, fails=True, **CALLBACKS)
    job = enqueue_anew(rig, how)
    if starter != "nobody":
        rig.worker() if starter == "our worker" else rig.stock("worker")
        journal.wait("start", "new")

    journal.open("old")
    wait_for_old_end()

    assert_new_job_stands(rig, job)
    worker.stop()
    assert_error_was_reported(rig, worker, "sentry")


def test_a_new_job_that_has_finished_stays_so_when_the_old_run_fails(rig, journal):
    worker, _ = start_old_run(rig, "--concurrency", 2, *HANDLER, fails=True, **CALLBACKS)
    journal.open("new")
    job = enqueue_anew(rig)
    rig.wait_status("finished", job)

    journal.open("old")
    worker.stop()

    assert (job.get_status(), job.return_value()) == ("finished", "new")
    assert_error_was_reported(rig, worker)
    assert rig.leftovers() == []


def test_a_new_job_that_has_started_is_not_handed_back_when_the_old_runs_process_dies(rig, journal):
    _, wait_for_old_end = start_old_run(rig, "--processes", 2, fails=False)
    job = enqueue_anew(rig)
    journal.wait("start", "new")

    os.kill(journal.entries("start", "old")[0].pid, signal.SIGKILL)
    wait_for_old_end()

    assert_new_job_stands(rig, job)


def test_a_new_job_stands_whose_id_was_deleted_first(rig, journal):
    _, wait_for_old_end = start_old_run(rig, "--concurrency", 2, fails=True)
    Job.fetch(ID, rig.redis).delete()
    job = enqueue_anew(rig)
    journal.wait("start", "new")

    journal.open("old")
    wait_for_old_end()

    assert_new_job_stands(rig, job)


def assert_next_run_is_booked(rig):
    job = Job.fetch(ID, rig.redis)
    assert (job.get_status(), job.args, rig.redis.ttl(job.key)) == ("scheduled", ("next",), -1)
    assert due_of(rig, job)
    assert rig.leftovers() == []


@pytest.mark.parametrize("sentry", [False, True], ids=["plain", "sentry"])
def test_a_job_that_books_its_next_run_under_its_own_id_and_raises_reports_its_error(rig, queue, sentry):
    queue.enqueue(app.book_next_run, True, job_id=ID, **CALLBACKS)
    worker = rig.burst(*HANDLER, *(SENTRY if sentry else ()))
    assert_next_run_is_booked(rig)
    assert_error_was_reported(rig, worker, *(["sentry"] if sentry else []))


def test_a_job_that_books_its_next_run_under_its_own_id_and_returns_runs_its_callback(rig, queue, journal):
    queue.enqueue(app.book_next_run, False, job_id=ID, **CALLBACKS)
    rig.burst()
    assert_next_run_is_booked(rig)
    assert journal.names("success callback") == [ID]


@pytest.mark.parametrize("flags", [(), SENTRY], ids=["plain", "sentry"])
def test_an_attempt_that_was_canceled_or_deleted_runs_no_callback_or_handler(rig, queue, journal, flags):
    canceled, deleted = (
        [queue.enqueue(function, "a", **CALLBACKS) for function in (jobs.gated, jobs.gated_failure)]
        for _ in range(2)
    )
    worker = rig.worker("--concurrency", 4, *HANDLER, *flags)
    journal.wait("start", count=4)
    for job in canceled:
        job.cancel()
    for job in deleted:
        job.delete()

    journal.open()
    worker.stop()

    for event in ("success callback", "failure callback", "first handler", "sentry"):
        assert journal.names(event) == []
    assert {job.get_status() for job in canceled} == {"canceled"}
    assert not rig.redis.exists(*(job.key for job in deleted))


def test_a_stale_save_is_not_taken_for_a_new_job(rig, queue, journal):
    finishing = [
        queue.enqueue(jobs.gated, "queued", **CALLBACKS),
        queue.enqueue_in(timedelta(0), jobs.gated, "scheduled"),
        queue.enqueue(jobs.gated, "deferred", depends_on=queue.enqueue(jobs.identity, None)),
        queue.enqueue(app.fail_once_then_wait, "retried", retry=Retry(1)),
        queue.enqueue(app.save_itself, "saved by itself"),
    ]
    failing = queue.enqueue(jobs.gated_failure, "failing")
    stale = [*finishing, failing]
    worker = rig.worker("--concurrency", 8, "--with-timer")
    for job in stale:
        journal.wait("start", job.args[0])

    for job in stale:
        job.save()  # writes back the status and the times that the producer last saw
    journal.open()

    rig.wait_status("finished", *finishing)
    rig.wait_status("failed", failing)
    worker.stop()
    assert [len(journal.entries("start", job.args[0])) for job in stale] == [1] * len(stale)
    assert rig.leftovers() == []


def expire_now(rig, job):
    assert rig.redis.pexpire(job.key, 1, xx=True), "it has no expiry to bring forward"
    wait_for(lambda: not rig.redis.exists(job.key))


def assert_one_is_counted_as_missing(timer):
    queues = timer.get("/load")[1]["queues"]
    assert {name: load.get("missing") for name, load in queues.items()} == {"default": 1, "other": 0}
    text = timer.get("/metrics", lambda reply: reply.read().decode())[1]
    counts = {
        sample.labels["queue"]: sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == "rq_delayed_jobs_missing_total"
    }
    assert counts == {"default": 1, "other": 0}


def test_a_delayed_job_that_expires_with_an_earlier_result_is_logged_and_counted(rig):
    stock = rig.stock_queue()
    stock.enqueue(jobs.note, "first", job_id=ID)
    rig.burst()
    expire_now(rig, stock.enqueue_in(timedelta(seconds=-10), jobs.note, "second", job_id=ID))
    behind = stock.enqueue_in(timedelta(seconds=-5), jobs.note, "behind")

    timer = rig.timer("default", "other", http=True)
    rig.wait_status("queued", behind)

    assert stock.job_ids == [behind.id]
    assert_one_is_counted_as_missing(timer)
    timer.wait_for_log(ID)


def test_a_waiting_job_that_is_gone_at_its_claim_is_logged_and_counted(rig, queue):
    expire_now(rig, queue.enqueue(jobs.note, "expired", job_id=ID, ttl=3600))
    behind = queue.enqueue(jobs.note, "behind")

    timer, worker = rig.timer("default", "other", http=True), rig.burst()

    assert behind.get_status() == "finished"
    assert_one_is_counted_as_missing(timer)
    assert ID in worker.log


def test_a_superseded_attempt_is_still_held_while_its_callbacks_run(rig, queue, journal):
    queue.enqueue(
        app.book_next_run, False, job_id=ID, **CALLBACKS | {"on_success": Callback(app.wait_and_raise)}
    )
    rig.worker()
    journal.wait("start", "callback")

    def audits():
        return rig.redis.info("commandstats").get("cmdstat_hkeys", {}).get("calls", 0)

    before = audits()
    wait_for(lambda: audits() >= before + 3)
    journal.open()
    assert journal.wait("failure callback")[0].message == app.ERROR


def test_a_run_that_saves_its_job_undoes_neither_a_new_job_nor_a_cancel_nor_a_delete(rig, queue, journal):
    rebooked = queue.enqueue(app.book_next_run_and_save, job_id=ID, result_ttl=0)
    canceled, deleted = (queue.enqueue(app.wait_and_save, name) for name in ("canceled", "deleted"))
    worker = rig.worker("--concurrency", 3)
    journal.wait("start", count=2)
    canceled.cancel()
    deleted.delete()
    journal.open()
    worker.stop()

    rebooked.refresh()
    assert (rebooked.get_status(), rebooked.func_name) == ("scheduled", "support.jobs.note")
    assert (canceled.get_status(), rig.redis.exists(deleted.key)) == ("canceled", 0)
