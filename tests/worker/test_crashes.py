import os
import re
import signal

import pytest
from rq import Callback, Retry

from support import jobs
from support.processes import is_running
from support.waiting import wait_for

CALLBACKS = {"on_success": Callback(jobs.on_success), "on_failure": Callback(jobs.on_failure)}


@pytest.mark.parametrize("concurrency", [1, 3])
def test_the_jobs_of_a_killed_process_run_again_with_no_timer_and_no_retry_spent(
    rig, queue, journal, concurrency
):
    all_jobs = [queue.enqueue(jobs.gated, str(n), retry=Retry(1)) for n in range(concurrency)]
    worker = rig.worker("--concurrency", concurrency)
    first = journal.wait("start", count=concurrency)[0]

    os.kill(first.pid, signal.SIGKILL)
    journal.wait("start", count=2 * concurrency)
    journal.open()

    rig.wait_status("finished", *all_jobs)
    for job in all_jobs:
        job.refresh()
        assert (job.retries_left, len(job.results())) == (1, 1)
        assert not rig.redis.hexists(job.key, "dq:v1:crashes")
        back = f"Job {job.id} on default was held by .*, and is back on its queue"
        wait_for(lambda back=back: re.search(back, worker.log))
    worker.wait_for_log("SIGKILL, most likely for running out of memory")


@pytest.mark.parametrize(
    ("function", "cause"),
    [(jobs.segfault, "SIGSEGV, most likely by a bug in native code"), (jobs.hard_exit, "exited with code 0")],
)
def test_a_job_that_keeps_killing_its_process_fails_with_the_cause(rig, queue, journal, function, cause):
    job = queue.enqueue(function, "poison", retry=Retry(5), **CALLBACKS)
    after = queue.enqueue(jobs.note, "after")

    log = rig.burst("--max-crashes", 2).log

    fates = re.findall(f"Job {job.id} on default was held by .*, and ([a-z ]+)", log)
    assert fates == ["is back on its queue", "will fail"]
    assert journal.names("start") == ["poison", "poison", "after"]
    assert (job.get_status(), after.get_status()) == ("failed", "finished")
    assert job in queue.failed_job_registry
    assert cause in job.latest_result().exc_string
    assert [entry.kind for entry in journal.entries("failure callback")] == ["JobCrashedError"]
    assert rig.leftovers() == []


@pytest.mark.parametrize("max_crashes", [1, 3])
def test_jobs_that_only_shared_the_process_of_a_crashing_job_finish(rig, queue, journal, max_crashes):
    neighbours = [queue.enqueue(jobs.gated_async, str(number)) for number in range(3)]
    poison = queue.enqueue(jobs.segfault, "poison", at_front=True)
    rig.worker("--concurrency", 4, "--max-crashes", max_crashes)

    rig.wait_status("failed", poison)
    journal.open()

    rig.wait_status("finished", *neighbours)
    assert len(journal.entries("start", "poison")) == max(2, max_crashes)


def test_a_failure_callback_that_crashes_too_does_not_keep_the_job_from_failing(rig, queue, journal):
    job = queue.enqueue(jobs.segfault, "poison", on_failure=Callback(jobs.on_failure_segfault))
    rig.burst("--max-crashes", 1)
    assert journal.names("start") == ["poison", "callback", "callback"]
    assert "SIGSEGV" in job.latest_result().exc_string
    assert rig.leftovers() == []


@pytest.mark.slow
def test_after_sigkill_of_a_worker_the_timer_returns_its_job_with_no_worker_alive(rig, queue, journal):
    timer = rig.timer()
    job = queue.enqueue(jobs.gated_subprocess, "a")
    behind = queue.enqueue(jobs.note, "behind")
    worker = rig.worker()
    (entry,) = journal.wait("child")

    worker.signal(signal.SIGKILL)

    wait_for(lambda: not is_running(entry.pid) and not is_running(entry.child))
    rig.wait_status("queued", job)
    timer.wait_for_log(f"Job {job.id} on default was held by")
    assert queue.job_ids == [job.id, behind.id]
    assert rig.leftovers() == []


@pytest.mark.parametrize(
    ("function", "options"),
    [(jobs.gated, {}), (jobs.gated, CALLBACKS), (jobs.gated_failure, {"retry": Retry(1, 60), **CALLBACKS})],
)
def test_a_frozen_worker_that_wakes_during_the_second_attempt_records_nothing(
    rig, queue, journal, function, options
):
    rig.timer()
    job = queue.enqueue(function, "a", **options)
    frozen = rig.worker()
    (first,) = journal.wait("start")
    frozen.signal_family(signal.SIGSTOP)
    second = rig.worker()
    journal.wait("start", count=2)
    second_pid = journal.entries("start")[1].pid
    os.kill(second_pid, signal.SIGSTOP)
    stored = rig.redis.hgetall(job.key)

    # Only the job's processes wake: their supervisor would kill them before they could try to record.
    journal.open()
    for pid in (family := frozen.family()[2:]):
        os.kill(pid, signal.SIGCONT)
    wait_for(lambda: not is_running(family[0]))

    assert [entry.pid for entry in journal.entries("end")] == [first.pid]
    assert rig.redis.hgetall(job.key) | {b"last_heartbeat": b""} == stored | {b"last_heartbeat": b""}
    assert job.results() == journal.names("success callback") == journal.names("failure callback") == []

    os.kill(second_pid, signal.SIGCONT)
    second.stop()
    assert job.get_status() == ("finished" if function is jobs.gated else "scheduled")


@pytest.mark.slow
def test_a_supervisor_that_finds_its_lease_gone_kills_the_process_and_goes_on(rig, queue, journal):
    rig.timer()
    job = queue.enqueue(jobs.gated, "a")
    worker = rig.worker()
    (first,) = journal.wait("start")
    worker.signal(signal.SIGSTOP)
    rig.wait_status("queued", job)

    worker.signal(signal.SIGCONT)

    journal.wait("start", count=2)
    wait_for(lambda: not is_running(first.pid))


@pytest.mark.slow
def test_the_lease_outlives_a_job_that_holds_the_gil_through_a_drain(rig, queue, journal):
    rig.timer()
    job = queue.enqueue(jobs.hold_the_gil, "a")
    worker = rig.worker()
    journal.wait("start")
    worker.signal(signal.SIGTERM)

    rig.outlast_a_lease()
    journal.open("a")

    assert worker.exit_code() == 0
    assert (job.get_status(), journal.names("start")) == ("finished", ["a"])


@pytest.mark.parametrize("how", ["grace period", "stubborn job", "process killed", "worker killed"])
@pytest.mark.slow
def test_with_on_interrupt_fail_a_job_fails_visibly_and_never_runs_again(rig, queue, journal, how):
    function = jobs.ignore_everything if how == "stubborn job" else jobs.gated
    job = queue.enqueue(function, "payment", retry=Retry(3), **CALLBACKS)
    timer = rig.timer("default", http=True)
    worker = rig.worker("--on-interrupt", "Fail")
    (start,) = journal.wait("start")

    if how == "process killed":
        os.kill(start.pid, signal.SIGKILL)
    elif how == "worker killed":
        worker.kill()
    else:
        worker.interrupt()
    if how in ("stubborn job", "worker killed"):
        # Its callback needs a job process, so it counts as demand. Stock RQ must not see it.
        wait_for(lambda: timer.get("/load")[1]["queues"]["default"]["waiting"] == 1)
        assert queue.job_ids == []
        rig.worker()

    rig.wait_status("failed", job)
    assert "JobInterruptedError" in job.latest_result().exc_string
    assert job in queue.failed_job_registry
    assert (journal.names("start"), len(journal.names("failure callback"))) == (["payment"], 1)


@pytest.mark.parametrize("options", [{}, CALLBACKS])
@pytest.mark.parametrize("ending", ["finishes", "is killed"])
def test_a_job_canceled_or_deleted_while_it_runs_stays_so(rig, queue, journal, ending, options):
    canceled, deleted = (queue.enqueue(jobs.gated, name, **options) for name in ("canceled", "deleted"))
    worker = rig.worker("--concurrency", 2)
    start = journal.wait("start", count=2)[0]
    canceled.cancel()
    deleted.delete()

    if ending == "finishes":
        journal.open()
    else:
        os.kill(start.pid, signal.SIGKILL)
    worker.stop()

    assert (canceled.get_status(), canceled.results(), queue.job_ids) == ("canceled", [], [])
    assert not rig.redis.exists(deleted.key)
    assert rig.leftovers() == []


def test_a_producers_stale_save_of_a_running_job_does_not_lose_it(rig, queue, journal):
    job = queue.enqueue(jobs.gated, "a")
    rig.worker()
    (start,) = journal.wait("start")
    job.save()  # writes the status "queued" back
    os.kill(start.pid, signal.SIGKILL)
    journal.wait("start", count=2)
    job.save()
    journal.open()
    rig.wait_status("finished", job)


def test_if_the_process_that_holds_the_app_dies_the_worker_returns_its_jobs_and_exits(rig, queue, journal):
    job = queue.enqueue(jobs.gated, "a")
    worker = rig.worker()
    journal.wait("start")
    os.kill(worker.family()[1], signal.SIGKILL)
    assert worker.exit_code() == 1
    assert queue.job_ids == [job.id]


def test_a_burst_tells_of_the_jobs_that_it_leaves_to_other_workers(rig, queue, journal):
    assert "Leaving" not in rig.burst().log
    queue.enqueue(jobs.gated, "a")
    rig.worker()
    journal.wait("start")
    assert "Leaving 1 job that other workers have started" in rig.burst().log
