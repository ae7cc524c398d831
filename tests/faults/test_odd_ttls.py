"""TTLs and intervals that Redis or Python would refuse."""

import math
import re
import sys
from datetime import timedelta

import pytest
from rq import Callback, Repeat, Retry
from rq.job import Job

from faults import odd_ttls_app as app
from faults.checks import YEAR, due_of, error_of, redis_now
from support import jobs

ENDINGS = {"result_ttl": (jobs.note, "finished"), "failure_ttl": (jobs.fail, "failed")}


def enqueue_with(queue, giver, function, field, value, **options):
    if giver == "job":
        return queue.enqueue(app.set_and_run, function, f"{field}={value}", field, value, **options)
    job = queue.enqueue(function, f"{field}={value}", **options)
    setattr(job, field, value)  # `enqueue` itself would cut a float and refuse text
    job.save()
    return job


def run_with_ten_behind(rig, *flags):
    behind = [rig.queue.enqueue(jobs.note, "behind") for _ in range(10)]
    worker = rig.worker(*flags)
    rig.wait_status("finished", *behind)
    return worker


def assert_ends_cleanly(rig, worker):
    worker.stop()
    assert "Redis is unavailable" not in worker.log
    assert rig.leftovers() == []


def expiries(rig, job):
    return [rig.redis.ttl(key) for key in (job.key, f"rq:results:{job.id}")]


def assert_kept_for_ever(rig, job, status):
    assert Job.fetch(job.id, rig.redis).get_status() == status
    assert expiries(rig, job) == [-1, -1]
    leaves_registry = rig.redis.zscore(f"rq:{status}:default", job.id)
    assert leaves_registry in (math.inf, -1)  # RQ has both for "never"


@pytest.mark.parametrize(
    "options", [{}, {"on_success": Callback(jobs.on_success)}], ids=["plain", "callback"]
)
def test_a_result_ttl_of_maxsize_means_for_ever_and_the_jobs_behind_run(rig, queue, options):
    job = queue.enqueue(jobs.note, "odd", result_ttl=sys.maxsize, **options)
    assert_ends_cleanly(rig, run_with_ten_behind(rig))
    assert_kept_for_ever(rig, job, "finished")
    assert job.return_value() == "odd"


@pytest.mark.parametrize("giver", ["producer", "job"])
@pytest.mark.parametrize("field", ENDINGS)
def test_any_ttl_over_a_hundred_years_means_for_ever(rig, queue, giver, field):
    function, status = ENDINGS[field]
    values = [101 * YEAR, sys.maxsize, 10**30, 1e300, math.inf]
    odd = [enqueue_with(queue, giver, function, field, value) for value in values]
    assert_ends_cleanly(rig, run_with_ten_behind(rig))
    for job in odd:
        assert_kept_for_ever(rig, job, status)


@pytest.mark.parametrize("giver", ["producer", "job"])
@pytest.mark.parametrize("field", ENDINGS)
def test_a_ttl_that_is_a_float_is_rounded_up(rig, queue, giver, field):
    function, status = ENDINGS[field]
    odd = {value: enqueue_with(queue, giver, function, field, value) for value in (86400.0, 7200.25)}
    assert_ends_cleanly(rig, run_with_ten_behind(rig))
    for value, job in odd.items():
        stored = Job.fetch(job.id, rig.redis)
        assert (stored.get_status(), getattr(stored, field)) == (status, math.ceil(value))
        assert all(value - 300 < expiry <= math.ceil(value) for expiry in expiries(rig, job))


@pytest.mark.parametrize("giver", ["producer", "job"])
def test_a_job_with_an_odd_time_to_live_is_retried(rig, queue, giver):
    odd = [
        enqueue_with(queue, giver, jobs.fail_once, "ttl", value, retry=Retry(1))
        for value in (sys.maxsize, 3600.5)
    ]
    worker = run_with_ten_behind(rig)
    rig.wait_status("finished", *odd)
    assert_ends_cleanly(rig, worker)
    assert Job.fetch(odd[0].id, rig.redis).get_status() == "finished"
    assert Job.fetch(odd[1].id, rig.redis).ttl == 3601


def test_a_delayed_job_with_an_odd_time_to_live_is_promoted_with_it(rig, queue):
    huge, fraction = (queue.enqueue_in(timedelta(0), jobs.note, "odd") for _ in range(2))
    for job, ttl in ((huge, 101 * YEAR), (fraction, 3600.5)):
        job.ttl = ttl
        job.save()
    rig.timer()
    rig.wait_status("queued", huge, fraction)
    assert rig.redis.ttl(huge.key) == -1
    assert 3300 < rig.redis.ttl(fraction.key) <= 3601


@pytest.mark.parametrize("giver", ["producer", "job"])
def test_a_ttl_that_is_nonsense_fails_its_job_alone_with_the_cause(rig, queue, giver):
    odd = {
        enqueue_with(queue, giver, jobs.note, field, value): rf"\b({field}|{value})\b"
        for field in ("result_ttl", "failure_ttl", "ttl")
        for value in ("soon", math.nan)
    }
    assert_ends_cleanly(rig, run_with_ten_behind(rig))
    for job, cause in odd.items():
        assert job.get_status() == "failed"
        assert re.search(cause, error_of(job), re.IGNORECASE)


def test_a_huge_default_for_results_means_for_ever(rig, queue):
    job = queue.enqueue(jobs.note, "odd")
    assert_ends_cleanly(rig, run_with_ten_behind(rig, "--results-ttl", sys.maxsize))
    assert_kept_for_ever(rig, job, "finished")


def test_a_worker_with_a_huge_ttl_of_its_own_runs_jobs(rig):
    worker = run_with_ten_behind(rig, "--worker-ttl", sys.maxsize)
    rig.wait_for_renewal()
    assert_ends_cleanly(rig, worker)


def enqueue_to_wait(queue, way, interval):
    if way == "retry":
        return queue.enqueue(jobs.fail, "odd", retry=Retry(1, [interval]))
    if way == "repeat":
        return queue.enqueue(jobs.note, "odd", repeat=Repeat(1, [interval]))
    return queue.enqueue(app.ask_for_retry, "odd", interval)


@pytest.mark.parametrize("way", ["retry", "repeat", "returned retry"])
def test_a_huge_interval_waits_a_hundred_years_and_a_float_is_never_cut(rig, queue, way):
    huge = [enqueue_to_wait(queue, way, interval) for interval in (sys.maxsize, 1000 * YEAR, math.inf)]
    fraction = enqueue_to_wait(queue, way, 3600.75)
    began = redis_now(rig)
    assert_ends_cleanly(rig, run_with_ten_behind(rig))

    for job in [*huge, fraction]:
        assert Job.fetch(job.id, rig.redis).get_status() == "scheduled"
    assert all(99 * YEAR < due_of(rig, job) - began < 101 * YEAR for job in huge)
    assert began + 3600.75 <= due_of(rig, fraction) <= redis_now(rig) + 3602


def test_an_interval_that_is_nonsense_fails_its_job_alone_with_the_cause(rig, queue):
    odd = [enqueue_to_wait(queue, way, math.nan) for way in ("retry", "repeat", "returned retry")]
    odd.append(queue.enqueue(app.set_and_run, jobs.fail, "odd", "retry_intervals", ["soon"], retry=Retry(1)))
    assert_ends_cleanly(rig, run_with_ten_behind(rig))
    for job in odd:
        assert job.get_status() == "failed"
        assert re.search(r"\bnan\b|soon|interval", error_of(job), re.IGNORECASE)
