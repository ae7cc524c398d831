"""Redis comes back with an earlier state than the worker has seen."""

import pytest

from support import jobs
from support.waiting import wait_for


def go_back_to_the_snapshot(rig):
    rig.server.kill()
    rig.server.start()


@pytest.mark.parametrize(
    ("concurrency", "function", "status"),
    [(1, jobs.gated, "finished"), (1, jobs.gated_failure, "failed"), (3, jobs.gated, "finished")],
)
def test_a_job_whose_outcome_was_dropped_goes_back_while_every_slot_is_in_a_long_job(
    rig, queue, journal, concurrency, function, status
):
    dropped = queue.enqueue(function, "dropped")
    long = [queue.enqueue(jobs.gated, "long") for _ in range(concurrency)]
    worker = rig.worker("--concurrency", concurrency)
    journal.wait("start", count=concurrency)
    rig.redis.save()
    journal.open("dropped")
    rig.wait_status(status, dropped)
    journal.wait("start", "long", count=concurrency)

    go_back_to_the_snapshot(rig)

    wait_for(
        lambda: dropped.id in queue.job_ids or len(journal.entries("start", "dropped")) > 1,
        message="the job has not gone back to its queue",
    )
    journal.open()
    rig.wait_status(status, dropped)
    rig.wait_status("finished", *long)
    worker.stop()
    assert len(journal.entries("start", "dropped")) == 2
    assert rig.leftovers() == []


def test_a_job_whose_outcome_was_dropped_runs_again_on_a_worker_that_is_idle(rig, queue, journal):
    dropped = queue.enqueue(jobs.gated, "dropped")
    child = queue.enqueue(jobs.note, "child", depends_on=dropped)
    worker = rig.worker()
    journal.wait("start")
    rig.redis.save()
    journal.open()
    rig.wait_status("finished", dropped, child)

    go_back_to_the_snapshot(rig)

    rig.wait_status("finished", dropped, child)
    worker.stop()
    assert journal.names("start") == ["dropped", "child"] * 2
    assert rig.leftovers() == []


def test_a_job_that_was_running_in_the_snapshot_and_still_is_runs_once(rig, queue, journal):
    job = queue.enqueue(jobs.gated, "long")
    worker = rig.worker("--concurrency", 2)
    journal.wait("start")
    rig.redis.save()
    rig.wait_status("finished", queue.enqueue(jobs.note, "forgotten"))

    go_back_to_the_snapshot(rig)

    rig.wait_status("finished", queue.enqueue(jobs.note, "afterwards"))
    rig.wait_for_renewal()
    journal.open()
    rig.wait_status("finished", job)
    worker.stop()
    assert len(journal.entries("start", "long")) == 1


def test_jobs_run_after_redis_goes_back_to_before_the_worker_started(rig, queue, journal):
    waiting = [queue.enqueue(jobs.note, "short"), queue.enqueue(jobs.gated, "long")]
    rig.redis.save()
    worker = rig.worker()
    journal.wait("start", "long")

    go_back_to_the_snapshot(rig)
    journal.open()

    rig.wait_status("finished", *waiting)
    worker.stop()
    assert rig.leftovers() == []
