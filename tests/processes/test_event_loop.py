"""What coroutines do to the loop that they share, and what runs when a process ends."""

import sys

import pytest

from support import jobs
from support.kinds import LASTING

APP = "processes.app"


@pytest.fixture(params=[1, 4])
def concurrency(request):
    return ("--concurrency", request.param)


def test_a_module_level_async_client_serves_job_after_job(rig, queue):
    enqueued = [queue.enqueue(f"{APP}.use_client") for _ in range(6)]
    rig.burst(*LASTING)
    assert [job.return_value() for job in enqueued] == [1, 2, 3, 4, 5, 6]


def test_every_job_of_a_batch_finishes_when_a_coroutine_cancels_all_tasks(rig, queue):
    rig.worker("--concurrency", 32)
    # From their second job on, these functions' jobs start as tasks, a batch at a time.
    rig.wait_status("finished", queue.enqueue(f"{APP}.cancel_all"))
    rig.wait_status("finished", queue.enqueue(jobs.sleep_async, "neighbour", 0))
    neighbours = [queue.prepare_data(jobs.sleep_async, ("neighbour", 0.1)) for _ in range(10)]
    enqueued = queue.enqueue_many([*neighbours, queue.prepare_data(f"{APP}.cancel_all"), *neighbours])
    rig.wait_status("finished", *enqueued)


def test_a_coroutine_that_stops_the_loop_goes_on(rig, queue, concurrency):
    enqueued = [queue.enqueue(f"{APP}.stop_the_loop") for _ in range(2)]
    rig.burst(*LASTING, *concurrency)
    assert [job.return_value() for job in enqueued] == ["went on"] * 2


def test_exit_handlers_and_the_finally_of_a_background_task_run(rig, queue, journal, concurrency):
    queue.enqueue(f"{APP}.register_exit_handler")
    queue.enqueue(f"{APP}.leave_a_task")
    worker = rig.burst("--preload", APP, "--max-jobs-per-process", 2, *concurrency)
    assert journal.names("finally") == ["task"]
    assert journal.names("atexit") == ["job", "app"]
    assert ("left tasks running, which end with it: _linger" in worker.log) == (concurrency[1] == 1)


def test_buffered_spans_are_sent_before_a_process_ends(rig, queue, journal):
    for _ in range(2):
        queue.enqueue(f"{APP}.start_span")
    rig.burst("--preload", f"{APP}:trace_to_journal", "--max-jobs-per-process", 1)
    assert journal.names("span") == ["work", "process default"] * 2


@pytest.mark.parametrize("flags", [[], LASTING, ["--lifespan", "processes.app:api"]])
def test_each_plain_job_finds_the_default_loop_that_it_would_under_rq(rig, queue, flags):
    enqueued = [queue.enqueue("processes.app.use_default_loop") for _ in range(3)]
    rig.burst(*flags)
    assert [job.return_value() for job in enqueued] == ["ran" if sys.version_info < (3, 14) else None] * 3
