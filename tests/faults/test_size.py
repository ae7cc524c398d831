"""Large payloads and results, and many queues."""

import subprocess
import sys

import pytest
from rq import Repeat, Retry
from rq.job import Job

from faults import size_app as app
from faults.checks import error_of, redis_now
from support import jobs
from support.waiting import wait_for

MIB = 2**20


@pytest.fixture
def rig(rig):
    """On a busy machine, one large value can take longer than redis-py waits by default."""
    rig.use(rig.start_redis(socket_timeout=60))
    return rig


@pytest.mark.slow
def test_100_jobs_of_5_mb_finish_at_concurrency_100_with_no_huge_reply(rig, queue):
    payload = app.noise(5_000_000)
    first = queue.enqueue(app.checksum, payload, description="large")
    ids = [f"copy-{number}" for number in range(99)]
    for job_id in ids:  # RQ would take long to compress each
        rig.redis.copy(first.key, Job.key_for(job_id))
        queue.push_job_id(job_id)
    # Building a larger reply holds Redis for about 100 ms. Unlike a time, a size is the same on any machine.
    rig.redis.config_set("client-output-buffer-limit", "normal 100mb 0 0")

    def huge_replies():
        return rig.redis.info("stats")["client_output_buffer_limit_disconnections"]

    worker = rig.worker("--concurrency", 100)
    wait_for(lambda: huge_replies() or rig.redis.zcard("rq:finished:default") == 100, 90, interval=0.1)

    assert not huge_replies()
    values = {Job(job_id, rig.redis).latest_result().return_value for job_id in [first.id, *ids]}
    assert values == {app.checksum(payload)}
    assert "Redis is unavailable" not in worker.log


def test_large_results_that_end_together_are_all_stored(rig, queue):
    large = [queue.enqueue(app.noise, MIB + number) for number in range(20)]
    rig.burst("--concurrency", 20)
    assert all(job.return_value() == app.noise(*job.args) for job in large)


@pytest.mark.slow
def test_arguments_and_meta_may_take_256_mib_together_and_past_that_the_job_fails_alone(rig, queue):
    # RQ doesn't compress meta, so zeros will do. Only the sum is past the limit.
    over = queue.enqueue(
        app.size_of_meta, app.noise(4 * MIB), meta={"blob": bytes(254 * MIB)}, description="a"
    )
    under = queue.enqueue(app.size_of_meta, app.noise(MIB), meta=over.meta, description="b")
    behind = queue.enqueue(jobs.note, "behind")
    rig.worker()

    rig.wait_status("finished", behind, timeout=90)

    assert (over.get_status(), under.get_status()) == ("failed", "finished")
    assert "too large" in error_of(over)
    assert under.return_value() == 254 * MIB


@pytest.mark.slow
def test_a_result_may_take_256_mib_as_stored_and_past_that_the_job_fails_alone(rig, queue):
    # RQ stores a result in base64, in which 192 MiB are 256.
    over, under = (queue.enqueue(app.zeros, size * MIB) for size in (193, 191))
    behind = queue.enqueue(jobs.note, "behind")
    rig.worker()

    rig.wait_status("finished", behind, timeout=90)

    assert (over.get_status(), under.get_status()) == ("failed", "finished")
    assert "too large" in error_of(over)
    assert len(under.return_value()) == 191 * MIB


def test_large_arguments_and_meta_last_through_a_retry(rig, queue):
    size = 3 * MIB
    job = queue.enqueue(
        app.grow_meta_and_fail_once, "a", size, meta={"blob": app.noise(size)}, retry=Retry(1)
    )
    repeated = queue.enqueue(app.checksum, app.noise(size), repeat=Repeat(1), description="large")
    rig.burst()
    assert job.get_status() == "finished"
    assert [blob == app.noise(size) for blob in job.get_meta().values()] == [True] * 3
    assert [result.return_value for result in repeated.results()] == [app.checksum(app.noise(size))] * 2


def test_a_large_traceback_is_stored(rig, queue):
    job = queue.enqueue(app.fail_at_length, 2 * MIB)
    behind = queue.enqueue(jobs.note, "behind")
    rig.burst()
    assert (job.get_status(), behind.get_status()) == ("failed", "finished")
    is_whole = app.noise(2 * MIB).hex() in error_of(job)  # pytest would take long to explain this
    assert is_whole


def test_a_large_result_joins_the_earlier_results_of_its_job(rig, queue):
    size = 3 * MIB
    requeued = queue.enqueue(app.noise_after_a_failure, "requeued", size)
    retried = queue.enqueue(app.noise_after_a_retry, "retried", size)
    repeated = queue.enqueue(app.noise, size, repeat=Repeat(2))
    worker = rig.worker()
    rig.wait_status("failed", requeued)
    requeued.requeue()
    wait_for(lambda: rig.redis.xlen(f"rq:results:{repeated.id}") == 3)
    rig.wait_status("finished", requeued, retried, repeated)
    worker.stop()

    def history(job):
        return [(result.type.name, result.return_value == app.noise(size)) for result in job.results()]

    assert history(requeued) == [("SUCCESSFUL", True), ("FAILED", False)]
    assert history(retried) == [("SUCCESSFUL", True), ("RETRIED", False)]
    assert history(repeated) == [("SUCCESSFUL", True)] * 3
    assert rig.leftovers() == []


def threads_of(pid):
    listing = ["ps", "-M" if sys.platform == "darwin" else "-L", "-p", str(pid)]
    return len(subprocess.run(listing, capture_output=True).stdout.splitlines()) - 1


def commands_a_second(rig):
    """Over a few renewals of the leases. A busy machine can only lower it."""
    began, before = redis_now(rig), rig.redis.info("stats")["total_commands_processed"]
    for _ in range(3):
        rig.wait_for_renewal()
    return (rig.redis.info("stats")["total_commands_processed"] - before) / (redis_now(rig) - began)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("processes", "flags"), [(4, ()), (1, ("--with-timer",))], ids=["4 processes", "with a timer"]
)
def test_1000_queues_take_few_threads_connections_and_commands(rig, processes, flags):
    names = [f"q{number}" for number in range(1000)]
    worker = rig.worker(*names, "--processes", processes, *flags)
    wait_for(lambda: rig.redis.zcard("rq:dq:v1:leases") == processes)
    rig.wait_for_renewal()

    def assert_few_threads_and_connections():
        assert max(map(threads_of, worker.family())) <= 20
        assert rig.redis.info("clients")["connected_clients"] <= 20 * (processes + 1)

    rig.wait_status("finished", rig.stock_queue(names[-1]).enqueue(jobs.note, "first"))
    assert_few_threads_and_connections()
    # RQ's upkeep of each queue comes first.
    wait_for(lambda: commands_a_second(rig) < 5000, message="it never comes to rest")
    rig.wait_status("finished", rig.stock_queue(names[-1]).enqueue(jobs.note, "at rest"))
    assert_few_threads_and_connections()


def test_a_large_job_that_its_class_writes_is_left_as_a_small_one_is(rig, queue):
    job = queue.enqueue(app.checksum, app.noise(50_000), repeat=Repeat(1, 60))
    worker = rig.burst("--job-class", "support.apps.StampingJob")
    assert (job.get_status(), len(job.results())) == ("scheduled", 1)
    assert "ended as scheduled" in worker.log
