import sys
from datetime import timedelta

import pytest
from rq import Retry, Worker
from rq.results import Result

from rq_delayed import DelayedQueue
from support import jobs
from support.kinds import LASTING
from support.waiting import wait_for

CONCURRENCIES = pytest.mark.parametrize("concurrency", [1, 4])


@CONCURRENCIES
def test_stock_rq_reads_results_and_failures(rig, concurrency):
    queue = rig.stock_queue()
    good = [queue.enqueue(function, "ok") for function in (jobs.note, jobs.note_async)]
    bad = [queue.enqueue(function, "boom") for function in (jobs.fail, jobs.fail_async)]

    rig.burst("--concurrency", concurrency)

    assert [job.return_value() for job in good] == ["ok", "ok"]
    assert set(queue.finished_job_registry.get_job_ids()) == {job.id for job in good}
    assert set(queue.failed_job_registry.get_job_ids()) == {job.id for job in bad}
    for job in bad:
        assert job.latest_result().type == Result.Type.FAILED
        assert "ValueError: boom" in job.latest_result().exc_string
    for job in good + bad:
        job.refresh()
        assert job.enqueued_at <= job.started_at <= job.ended_at
    assert rig.leftovers() == []


def test_queues_are_served_in_order_of_priority(rig, journal):
    for name in ("low", "default", "high"):
        for number in range(2):
            rig.stock_queue(name).enqueue(jobs.note, f"{name} {number}")

    rig.burst("high", "default", "low")

    assert journal.names("start") == ["high 0", "high 1", "default 0", "default 1", "low 0", "low 1"]


def test_round_robin_takes_from_each_queue_in_turn(rig, journal):
    for name in "aabb":
        rig.stock_queue(name).enqueue(jobs.note, name)

    rig.burst("a", "b", "--dequeue-strategy", "round_robin")

    assert journal.names("start") == list("abab")


@pytest.mark.parametrize("strategy", ["round_robin", "random"])
def test_queues_that_take_turns_share_the_slots_of_one_claim(rig, journal, strategy):
    limited = DelayedQueue("b", connection=rig.redis)
    limited.limit(concurrency=100)
    for queue, count in ((rig.stock_queue("a"), 20), (limited, 20), (rig.stock_queue("c"), 2)):
        for _ in range(count):
            queue.enqueue(jobs.gated, queue.name)

    rig.worker("a", "empty", "b", "c", "--dequeue-strategy", strategy, "--concurrency", 12)

    assert "".join(sorted(entry.name for entry in journal.wait("start", count=12))) == "aaaaabbbbbcc"


def test_functions_and_coroutines_share_the_slots(rig, queue, journal):
    all_jobs = [queue.enqueue((jobs.gated, jobs.gated_async)[n % 2], str(n)) for n in range(9)]
    rig.worker("--processes", 2, "--concurrency", 3)

    started = journal.wait("start", count=6)
    assert queue.count == 3
    assert len({entry.pid for entry in started}) == 2

    journal.open()
    rig.wait_status("finished", *all_jobs)
    assert sorted(journal.names("start")) == [str(n) for n in range(9)]


def test_at_concurrency_one_a_job_has_the_main_thread(rig, queue, journal):
    queue.enqueue(jobs.note, "a")
    rig.burst()
    assert journal.entries("start")[0].on_main


def test_coroutines_share_one_event_loop(rig, queue, journal):
    for number in range(20):
        queue.enqueue(jobs.note_async, str(number))
    rig.burst("--concurrency", 4)
    assert len(journal.entries("loop")) == 20
    assert len({entry.loop for entry in journal.entries("loop")}) == 1


@pytest.mark.parametrize("function", [jobs.current_id, jobs.current_id_async])
def test_each_concurrent_job_sees_itself_as_the_current_job(rig, queue, function):
    all_jobs = [queue.enqueue(function) for _ in range(30)]
    rig.burst("--concurrency", 10)
    assert [job.return_value() for job in all_jobs] == [job.id for job in all_jobs]


def test_competing_workers_run_each_job_once(rig, queue, journal):
    workers = [rig.worker("--concurrency", slots, "--processes", 2, *LASTING) for slots in (1, 20)]
    queue.enqueue_many([queue.prepare_data(jobs.note_async, [str(n)]) for n in range(1000)])

    wait_for(lambda: queue.finished_job_registry.count == 1000)
    for worker in workers:
        worker.stop()

    assert sorted(map(int, journal.names("start"))) == list(range(1000))
    assert rig.leftovers() == []


def test_a_burst_with_a_timer_runs_what_is_due_and_leaves_the_rest(rig, queue):
    due = queue.enqueue_in(timedelta(seconds=-1), jobs.note, "due")
    later = queue.enqueue_in(timedelta(hours=1), jobs.note, "later")
    rig.burst("--with-timer")
    assert (due.get_status(), later.get_status()) == ("finished", "scheduled")


def test_a_burst_includes_retries_and_dependents(rig, queue):
    first = queue.enqueue(jobs.fail_once, "first", retry=Retry(1))
    second = queue.enqueue(jobs.note, "second", depends_on=first)
    rig.burst("--concurrency", 2)
    assert (first.get_status(), second.get_status()) == ("finished", "finished")


def test_rq_sees_the_worker_and_its_running_job(rig, queue, journal):
    rig.worker("--name", "shop-1")
    job = queue.enqueue(jobs.gated, "a")
    journal.wait("start")

    (worker,) = Worker.all(queue=queue)
    assert (worker.name, worker.get_state(), worker.get_current_job_id()) == ("shop-1", "busy", job.id)
    assert queue.started_job_registry.get_job_ids() == [job.id]  # this runs RQ's cleanup
    assert len(job.get_executions()) == 1

    journal.open()
    rig.wait_status("finished", job)
    worker.refresh()
    assert (worker.get_state(), worker.successful_job_count) == ("idle", 1)


@CONCURRENCIES
def test_a_job_that_calls_sys_exit_fails_and_the_process_goes_on(rig, queue, journal, concurrency):
    queue.enqueue(jobs.note, "before")
    job = queue.enqueue(sys.exit, 3)
    queue.enqueue(jobs.note, "after")
    rig.burst("--concurrency", concurrency, *LASTING)
    assert "SystemExit: 3" in job.latest_result().exc_string
    assert len({entry.pid for entry in journal.wait("end", count=2)}) == 1


def test_max_jobs_per_process_gives_each_job_a_new_process(rig, queue, journal):
    for number in range(5):
        queue.enqueue(jobs.note, str(number))
    rig.burst("--max-jobs-per-process", 1)
    assert len({entry.pid for entry in journal.entries("end")}) == 5


def test_max_jobs_ends_the_worker(rig, queue, journal):
    for number in range(5):
        queue.enqueue(jobs.note, str(number))
    worker = rig.command("worker", "--max-jobs", 3, "--max-jobs-per-process", 2, "--concurrency", 4)
    assert worker.exit_code() == 0
    assert (len(journal.names("end")), queue.count) == (3, 2)


def test_max_idle_time_ends_the_worker(rig, queue):
    job = queue.enqueue(jobs.sleep_async, "longer than the idle time", 1.5)
    assert rig.command("worker", "--max-idle-time", 1).exit_code() == 0
    assert job.get_status() == "finished"


def test_a_producers_text_stays_on_its_line_in_the_log(rig, queue):
    queue.enqueue(jobs.note, "a", description="one\nERROR forged \x1b[31m %s")
    worker = rig.burst()
    assert r"'one\nERROR forged \x1b[31m %s'" in worker.log


def test_a_new_job_wakes_one_idle_process_and_a_backlog_wakes_them_all(rig, queue, journal):
    rig.worker("--processes", 8)
    wait_for(lambda: Worker.count(queue=queue) == 8)
    queue.enqueue_many([queue.prepare_data(jobs.gated, [str(number)]) for number in range(8)])
    assert len({entry.pid for entry in journal.wait("start", count=8)}) == 8
    journal.open()

    in_line = ["blmove", *["blpop"] * 7]  # one blocks on the queue, and the others on the bell
    wait_for(lambda: sorted(c["cmd"] for c in rig.redis.client_list() if "b" in c["flags"]) == in_line)
