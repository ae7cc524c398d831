import pytest
from rq import Callback, Retry

from support import jobs
from support.kinds import LASTING
from support.processes import is_running
from support.waiting import wait_for


def assert_timed_out(rig, job):
    rig.wait_status("failed", job)
    last_line = job.latest_result().exc_string.splitlines()[-1]
    assert last_line.startswith(
        "rq.timeouts.JobTimeoutException: Task exceeded maximum timeout value (1 seconds)"
    )
    assert [entry.kind for entry in rig.journal.entries("failure callback")] == ["JobTimeoutException"]


def enqueue_slow(queue, function, **options):
    return queue.enqueue(function, "slow", job_timeout=1, on_failure=Callback(jobs.on_failure), **options)


@pytest.mark.parametrize("worker_class", ["rq.Worker", "support.apps.WrappingWorker"])
@pytest.mark.parametrize(
    ("function", "concurrency"),
    [
        (jobs.sleep_in_c, 1),
        (jobs.gated_async, 1),
        (jobs.block_the_loop, 1),
        (jobs.gated, 2),
        (jobs.gated_async, 2),
        (jobs.block_the_loop, 2),
    ],
)
def test_a_timeout_is_raised_inside_the_job_and_the_process_goes_on(
    rig, queue, journal, function, concurrency, worker_class
):
    rig.worker("--concurrency", concurrency, "--worker-class", worker_class, *LASTING)
    neighbours = [queue.enqueue(jobs.gated_async, "neighbour") for _ in range(concurrency - 1)]
    slow = enqueue_slow(queue, function)
    after = queue.enqueue(jobs.note, "after")

    assert_timed_out(rig, slow)
    rig.wait_status("finished", after)  # while the neighbour still has its slot
    journal.open()

    rig.wait_status("finished", *neighbours)
    assert "slow" in journal.names("finally")
    assert len({entry.pid for entry in journal.entries("start")}) == 1


@pytest.mark.parametrize("function", [jobs.sleep_in_c, jobs.gated_async, jobs.block_the_loop])
def test_a_timeout_is_raised_inside_a_job_that_has_its_own_process(rig, queue, journal, function):
    rig.worker()
    assert_timed_out(rig, enqueue_slow(queue, function))
    assert journal.names("finally") == ["slow"]


@pytest.mark.parametrize("function", [jobs.gated_async, jobs.block_the_loop])
def test_a_coroutine_that_started_straight_on_the_loop_times_out_too(rig, queue, journal, function):
    rig.worker("--concurrency", 2)
    first = queue.enqueue(function, "first", job_timeout=1)
    rig.wait_status("failed", first)
    assert_timed_out(rig, enqueue_slow(queue, function))
    assert journal.names("finally") == ["first", "slow"]


@pytest.mark.parametrize("function", [jobs.sleep_in_c, jobs.ignore_everything, jobs.ignore_everything_async])
def test_a_job_that_will_not_stop_fails_and_its_neighbour_finishes_undisturbed(rig, queue, journal, function):
    rig.worker("--concurrency", 2, "--stop-timeout", 0.5)
    neighbour = queue.enqueue(jobs.gated, "neighbour")
    slow = enqueue_slow(queue, function)

    assert_timed_out(rig, slow)
    after = queue.enqueue(jobs.note, "after")
    rig.wait_status("finished", after)
    journal.open("neighbour")

    rig.wait_status("finished", neighbour)
    assert sorted(journal.names("start")) == ["after", "neighbour", "slow"]
    wait_for(lambda: not is_running(journal.entries("start", "slow")[0].pid))


@pytest.mark.parametrize(
    ("function", "concurrency"), [(jobs.ignore_everything, 1), (jobs.hold_the_gil, 1), (jobs.hold_the_gil, 2)]
)
def test_code_that_no_signal_stops_is_killed_from_outside(rig, queue, journal, function, concurrency):
    slow = enqueue_slow(queue, function)
    after = queue.enqueue(jobs.note, "after")

    rig.burst("--concurrency", concurrency, "--stop-timeout", 0.5)

    assert_timed_out(rig, slow)
    assert (after.get_status(), len(journal.entries("start", "slow"))) == ("finished", 1)
    assert rig.leftovers() == []


def test_a_timeout_spends_a_retry_as_under_rq(rig, queue, journal):
    job = queue.enqueue(jobs.ignore_everything, "slow", job_timeout=1, retry=Retry(1))
    rig.burst("--stop-timeout", 0.2)
    assert (job.get_status(), journal.names("start")) == ("failed", ["slow", "slow"])


def test_a_short_timeout_does_not_outlive_its_job(rig, queue, journal):
    queue.enqueue(jobs.note, "quick", job_timeout=1)
    job = queue.enqueue(jobs.hold_the_gil, "long", job_timeout=-1)
    rig.worker("--stop-timeout", 0, *LASTING)
    journal.wait("start", "long")
    for _ in range(5):  # past the point at which the first job would have been killed
        rig.wait_for_renewal()
    journal.open("long")
    rig.wait_status("finished", job)
    assert journal.names("start") == ["quick", "long"]
