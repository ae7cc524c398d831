"""Checkpoints and hand-backs under real workers and real signals."""

import json
import os
import signal

import pytest
from rq import Callback, Retry

from checkpoints import app
from support import jobs
from support.processes import is_running
from support.timers import metrics
from support.waiting import wait_for

CHECKPOINT, HAND_BACKS, CRASHES = "dq:v1:checkpoint", "dq:v1:hand_backs", "dq:v1:crashes"
CALLBACKS = {"on_success": Callback(jobs.on_success), "on_failure": Callback(jobs.on_failure)}


def steps(journal):
    return [entry.step for entry in journal.entries("step")]


def take_steps(journal, count=5):
    journal.wait("step", count=len(steps(journal)) + count)


def stored(job, field):
    return job.connection.hget(job.key, field)


@pytest.mark.parametrize(
    ("function", "flags"),
    [
        (app.export, ("--max-jobs-per-process", 1, "--on-interrupt", "fail")),
        (app.export_async, ("--concurrency", 2)),
        pytest.param(app.export_async, (), marks=pytest.mark.slow),
        pytest.param(app.swallow, ("--concurrency", 2), marks=pytest.mark.slow),
        pytest.param(app.export, ("--preload", "compat.sentry_app"), marks=pytest.mark.slow),
        pytest.param(app.export, ("--preload", "faults.gevent_app"), marks=pytest.mark.slow),
    ],
)
def test_three_restarts_repeat_no_step_and_cost_nothing(rig, queue, journal, function, flags):
    job = queue.enqueue(function, "a", retry=Retry(1), **CALLBACKS)
    for number in (1, 2, 3):
        worker = rig.worker(*flags)
        take_steps(journal)
        worker.stop()
        assert f"stopped at a checkpoint, and is back on its queue (hand-back {number})" in worker.log
    assert (queue.job_ids, job.results(), rig.leftovers()) == ([job.id], [], [])
    assert rig.redis.keys("*handed-back*") == []  # it has made progress each time

    worker = rig.worker(*flags)
    take_steps(journal)
    journal.open()
    rig.wait_status("finished", job)

    assert steps(journal) == list(range(len(steps(journal))))
    assert "started from a checkpoint after hand-back 3" in worker.log
    assert journal.names("failure callback") == journal.names("sentry") == []
    assert journal.names("success callback") == [job.id]
    assert [stored(job, field) for field in ("retries_left", HAND_BACKS, CHECKPOINT)] == [b"1", b"3", None]


def test_a_job_goes_back_without_its_subprocess_while_its_neighbours_drain(rig, queue, journal):
    job, slow = queue.enqueue(app.export_with_subprocess, "a"), queue.enqueue(jobs.gated, "slow")
    watcher = queue.enqueue(app.watch_for_drain, "watcher")
    worker = rig.worker("--concurrency", 3)
    journal.wait("watching")
    journal.wait("start", count=3)

    worker.signal(signal.SIGTERM)

    rig.wait_status("queued", job)
    wait_for(lambda: not is_running(journal.entries("child")[0].child))
    rig.wait_status("finished", watcher)
    assert (watcher.return_value(), slow.get_status()) == (False, "started")
    journal.open()
    assert (worker.exit_code(), queue.job_ids, rig.leftovers()) == (0, [job.id], [])


def test_a_retirement_is_no_drain(rig, queue, journal):
    job, mark = queue.enqueue(app.export, "a"), rig.folder / "retire"
    worker = rig.worker(env={"RQ_DELAYED_RETIRE_FILE": str(mark)})
    take_steps(journal)
    mark.write_text("now")
    worker.wait_for_log("Retiring")
    take_steps(journal)
    journal.open()
    rig.wait_status("finished", job)
    assert journal.names("start") == ["a"]


@pytest.mark.parametrize(("function", "concurrency"), [(app.export, 1), (app.export_async, 2)])
def test_a_sigkill_repeats_at_most_a_seconds_worth(rig, queue, journal, function, concurrency):
    a_seconds_worth = round(1 / app.STEP_SECONDS)
    queue.enqueue(function, "a")
    rig.worker("--concurrency", concurrency, "--on-interrupt", "fail")
    take_steps(journal, a_seconds_worth * 3 // 2)

    os.kill(journal.entries("start")[0].pid, signal.SIGKILL)

    journal.wait("start", count=2)
    take_steps(journal)
    taken = steps(journal)
    assert set(taken) == set(range(max(taken) + 1))
    first_pid = journal.entries("start")[0].pid
    before = [entry.step for entry in journal.entries("step") if entry.pid == first_pid]
    assert len(before) - taken[len(before)] <= a_seconds_worth


def test_a_slow_step_is_saved_before_the_next_can_kill_the_process(rig, queue, journal):
    job = queue.enqueue(app.crash_after_slow_steps)
    rig.burst()
    assert (job.get_status(), steps(journal)) == ("finished", [0, 1])


def test_a_tight_loop_costs_few_writes_and_a_retry_gets_its_very_last_value(rig, queue):
    loop = queue.enqueue(app.tight_loop, 100_000)
    retried = queue.enqueue(app.rows, 1000, fail_at=997, retry=Retry(1))
    elsewhere = queue.enqueue(app.checkpoint_from_elsewhere)
    worker = rig.burst()
    assert (loop.return_value(), retried.return_value()) == (99_999, [998, 999])
    assert rig.redis.info("commandstats")["cmdstat_evalsha"]["calls"] < 200
    assert elsewhere.return_value() == ("mine", [0, 1])
    assert "checkpoint() saves nothing outside a job's own code" in worker.log


def test_a_job_works_on_through_an_outage_and_is_handed_back_after_it(rig, queue, journal):
    job = queue.enqueue(app.export, "a")
    worker = rig.worker()
    take_steps(journal)
    redis_pid = rig.redis.info("server")["process_id"]

    os.kill(redis_pid, signal.SIGSTOP)
    take_steps(journal, 150)
    worker.signal(signal.SIGTERM)
    journal.wait("finally")
    os.kill(redis_pid, signal.SIGCONT)

    assert worker.exit_code() == 0
    assert (queue.job_ids, int(stored(job, CHECKPOINT))) == ([job.id], len(steps(journal)))


def test_an_attempt_that_has_lost_its_job_saves_nothing(rig, queue, journal):
    canceled = queue.enqueue(app.checkpoint_between_gates, "canceled")
    replaced = queue.enqueue(app.checkpoint_between_gates, "replaced")
    deleted = queue.enqueue(app.checkpoint_between_gates, "deleted")
    worker = rig.worker("--concurrency", 3)
    wait_for(lambda: all(stored(job, CHECKPOINT) for job in (canceled, replaced, deleted)))
    canceled.cancel()
    deleted.delete()
    new = rig.stock_queue("other").enqueue(app.rows, 2, job_id=replaced.id)

    journal.open()
    worker.stop()

    assert [stored(job, CHECKPOINT) for job in (canceled, replaced)] == [b'"early"', None]
    assert not rig.redis.exists(deleted.key)
    rig.burst("other")
    assert new.return_value() == [0, 1]


def test_a_job_that_has_booked_its_own_id_anew_is_left_to_finish_in_a_drain(rig, queue, journal):
    queue.enqueue(app.book_successor_then_export, "a")
    worker = rig.worker()
    journal.wait("start")
    worker.signal(signal.SIGTERM)
    worker.wait_for_log("Draining")
    journal.open("booking")
    take_steps(journal)
    journal.open()
    assert (worker.exit_code(), journal.names("end")) == (0, ["booking", "a"])


def test_at_the_end_of_the_grace_period_a_checkpoint_is_consent_to_be_resumed(rig, queue, journal):
    willing, other = queue.enqueue(app.stuck, "willing"), queue.enqueue(jobs.gated, "other")
    worker = rig.worker("--concurrency", 2, "--on-interrupt", "fail")
    journal.wait("start", count=2)
    worker.interrupt()
    assert (willing.get_status(), other.get_status()) == ("queued", "failed")
    assert (stored(willing, CHECKPOINT), stored(willing, HAND_BACKS)) == (b'"halfway, and a bit"', b"1")


def test_a_job_that_keeps_being_handed_back_is_reported_until_it_ends(rig, queue, journal):
    timer = rig.timer("default", http=True)
    finishing, canceled = (queue.enqueue(jobs.gated, name, job_id=name) for name in ("finishing", "canceled"))

    def reported():
        page = timer.get("/metrics", lambda reply: reply.read().decode())[1]
        listed = timer.get("/load")[1]["handedBack"]
        assert f'rq_delayed_jobs_handed_back_repeatedly{{queue="default"}} {len(listed)}.0' in page
        return sorted(listed, key=lambda job: job["id"])

    for number in (1, 2, 3):
        assert reported() == []
        worker = rig.worker("--concurrency", 2)
        journal.wait("start", count=2 * number)
        worker.interrupt()
    assert "was interrupted, and goes back to its queue (hand-back 3)" in worker.log
    assert reported() == [{"id": job.id, "queue": "default", "count": 3} for job in (canceled, finishing)]
    wait_for(lambda: ("concern", "JobsHandedBack", "default", "queue") in metrics(timer))

    canceled.cancel()
    assert [job["id"] for job in reported()] == [finishing.id]
    journal.open()
    rig.burst()
    assert reported() == []
    wait_for(lambda: not rig.redis.keys("*handed-back*"))
    listing = rig.command("jobs", "--json")
    assert listing.exit_code() == 0
    assert [job["hand_backs"] for job in json.loads(listing.log)["jobs"]] == [3, 3]


@pytest.mark.slow
def test_a_death_during_a_drain_is_no_crash(rig, queue, journal):
    timer = rig.timer("default", "payments", "steady", http=True)
    job = queue.enqueue(jobs.gated, "job", retry=Retry(1))
    payment = rig.stock_queue("payments").enqueue(jobs.gated, "payment")
    crashed = rig.stock_queue("steady").enqueue(app.export, "crashed")
    draining = [rig.worker("--max-crashes", 1), rig.worker("payments", "--on-interrupt", "fail")]
    steady = rig.worker("steady")
    journal.wait("start", count=3)
    take_steps(journal)

    for worker in draining:
        worker.signal(signal.SIGTERM)
    wait_for(
        lambda: sum(rig.redis.hexists(key, "draining") for key in rig.redis.keys("rq:dq:v1:lease:*")) == 2
    )
    for worker in (steady, *draining):
        worker.kill()

    rig.wait_status("queued", job, crashed)
    assert [stored(job, field) for field in (CRASHES, HAND_BACKS, "retries_left")] == [None, b"1", b"1"]
    assert [stored(crashed, field) for field in (CRASHES, HAND_BACKS)] == [b"1", None]
    counted = timer.get("/load")[1]["queues"]["default"]
    assert (counted["handedBack"], counted["recovered"]) == (1, 0)
    wait_for(lambda: not rig.redis.exists("rq:dq:v1:leases"))
    journal.open()
    worker = rig.burst("default", "payments", "steady")
    assert f"{crashed.id} on steady started from a checkpoint" in worker.log
    assert (job.get_status(), payment.get_status()) == ("finished", "failed")
    assert "must not run twice: its worker was killed or lost while it drained" in (
        payment.latest_result().exc_string
    )


def test_nor_is_the_death_of_a_job_process_alone(rig, queue, journal):
    job = queue.enqueue(jobs.gated, "a")
    worker = rig.worker("--max-crashes", 1)
    (start,) = journal.wait("start")
    worker.signal(signal.SIGTERM)
    worker.wait_for_log("Draining")
    os.kill(start.pid, signal.SIGKILL)
    assert worker.exit_code() == 0
    assert (job.get_status(), stored(job, CRASHES), stored(job, HAND_BACKS)) == ("queued", None, b"1")
