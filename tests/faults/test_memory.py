"""Redis is at its maxmemory, or the kernel kills the whole worker for one job's memory."""

import os
from datetime import timedelta

import pytest
from rq import Callback, Retry

from faults.checks import error_of, has_ended, kill_whole, lapse_leases
from support import jobs
from support.waiting import wait_for


def fill(rig):
    """It stays full whatever drains, so nothing here can pass by making room."""
    rig.redis.config_set("maxmemory", 1)


def assert_drains(rig, backlog):
    keys = [job.key for job in backlog]
    wait_for(lambda: not rig.redis.exists(*keys), message="the backlog has not drained")
    assert sorted(rig.journal.names("end")) == sorted(job.args[0] for job in backlog)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"result_ttl": 0}, ()),
        ({}, ("--results-ttl", 0, "--concurrency", 4)),
        ({"result_ttl": 0, "on_success": Callback(jobs.on_success)}, ()),
    ],
    ids=["its own ttl", "the worker's ttl", "callback"],
)
def test_a_backlog_that_keeps_no_results_drains_while_redis_is_full(rig, queue, journal, options, flags):
    backlog = [queue.enqueue(jobs.gated, str(number), **options) for number in range(30)]
    rig.worker(*flags)
    journal.wait("start")
    fill(rig)
    journal.open()
    assert_drains(rig, backlog)


def test_a_worker_that_starts_when_redis_is_full_drains_small_and_large_jobs(rig, queue):
    backlog = [
        queue.enqueue(jobs.note, str(number), result_ttl=0, meta={"blob": os.urandom(size)})
        for number, size in enumerate([10, 3_000_000] * 3)
    ]
    fill(rig)
    worker = rig.command("worker")
    assert_drains(rig, backlog)
    worker.stop()


def test_delayed_jobs_that_keep_no_results_drain_while_redis_is_full(rig, queue):
    backlog = [queue.enqueue_in(timedelta(0), jobs.note, str(number), result_ttl=0) for number in range(30)]
    rig.worker()
    fill(rig)
    rig.command("timer")
    assert_drains(rig, backlog)


def test_the_outcomes_of_running_jobs_are_recorded_while_redis_is_full(rig, queue, journal):
    plain = queue.enqueue(jobs.gated, "plain")
    rich = queue.enqueue(jobs.gated, "rich", on_success=Callback(jobs.on_success))
    failing = queue.enqueue(jobs.gated_failure, "failing")
    retried = queue.enqueue(jobs.gated_failure, "retried", retry=Retry(1, 3600))
    rig.worker("--concurrency", 4)
    journal.wait("start", count=4)

    fill(rig)
    journal.open()

    rig.wait_status("finished", plain, rich)
    rig.wait_status("failed", failing)
    rig.wait_status("scheduled", retried)
    assert plain.latest_result().return_value.startswith("plain")
    assert "ValueError: failing" in error_of(failing)
    assert len(journal.entries("start")) == 4


def run_until_the_culprit_peaks(rig, culprit, flags):
    """One life of a worker. The other jobs are long: they end only while the culprit is not beside them."""
    journal = rig.journal
    earlier = len(journal.entries("start"))
    worker = rig.worker("--max-crashes", 2, *flags)

    def running():
        return [name for name in journal.names("start")[earlier:] if not journal.is_open(name)]

    while True:
        wait_for(lambda: running() or has_ended(culprit), message="no job runs")
        if has_ended(culprit):
            return
        for _ in range(2):  # for it to start whatever else it means to
            if len(running()) < 3:
                rig.wait_for_renewal()
        names = running()
        if "culprit" in names:
            kill_whole(worker)
            lapse_leases(rig)
            wait_for(lambda: not rig.redis.exists("rq:dq:v1:leases"), message="a lease is not recovered")
            return
        for name in names:
            journal.open(name)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("--processes", 3), ("--processes", 2, "--concurrency", 2)], ids=str)
def test_only_the_culprit_fails_when_its_memory_gets_the_whole_worker_killed(rig, queue, journal, flags):
    before, culprit, after = (queue.enqueue(jobs.gated, name) for name in ("before", "culprit", "after"))
    rig.timer()

    while not has_ended(culprit):
        assert len(journal.entries("start", "culprit")) < 6, "the culprit is never blamed"
        run_until_the_culprit_peaks(rig, culprit, flags)
    rig.worker()
    journal.open()

    wait_for(lambda: has_ended(before) and has_ended(after))
    assert [job.get_status() for job in (before, culprit, after)] == ["finished", "failed", "finished"]
    assert "JobCrashedError" in error_of(culprit)
